"""The learner: what it has met, what it believes, and what it answers when asked."""
