"""What needs both an algorithm and a system: classic figures, the sampling loop and its tasks."""
