"""The models of a system that `evaluate` fits and rolls out."""
