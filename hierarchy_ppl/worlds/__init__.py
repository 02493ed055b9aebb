"""Worlds: graphs with tasks, rewards and hidden pairs."""
