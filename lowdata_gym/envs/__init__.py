"""One Env and one VectorEnv that serve every system."""
