"""The commands that need a baseline."""
