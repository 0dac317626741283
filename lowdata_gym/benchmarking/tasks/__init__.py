"""What algorithms are scored on: one file a kind of task, and the built-in ones."""
