"""Other libraries' algorithms, as plain functions for the benchmark."""
