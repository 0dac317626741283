"""Learning a policy from transitions."""
