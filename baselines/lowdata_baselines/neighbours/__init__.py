"""The distance between state-action pairs, and the searches on it that every algorithm shares."""
