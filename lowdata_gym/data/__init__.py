"""Making, recording, storing and reading transitions."""
