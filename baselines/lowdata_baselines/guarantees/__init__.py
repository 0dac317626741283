"""Bounds that hold for certain in a deterministic Lipschitz system, and the plan that they favour."""
