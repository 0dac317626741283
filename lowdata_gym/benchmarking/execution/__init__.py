"""Running a benchmark: the plan, the workers, and what tells one algorithm from another."""
