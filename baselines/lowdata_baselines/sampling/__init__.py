"""Where to measure next, and when to stop."""
