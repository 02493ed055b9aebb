"""What people are asked. Each response is one file, and `answering` runs them all."""
