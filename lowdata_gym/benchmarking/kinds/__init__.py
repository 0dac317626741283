"""What a task asks of an algorithm: each kind has its signature and its metric."""
