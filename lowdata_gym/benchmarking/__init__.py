"""Tasks, the truth they are scored against, the runner and its reports."""
