"""From the steps of an environment, through a journal, to a file."""
