"""Bandit strategies, each written once for a live experiment and for thousands of simulated runs."""
