"""Artificial trajectories over a small sample."""

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_baselines.experiments.classics.sin_samples import sin_system
from lowdata_gym.systems.sin_system import reference_policy


def reproduce() -> Reproduction:
    env = sin_system(horizon=5)
    data = ld.sample(env, 100, seed=0)
    estimate = lb.mfmc(data, ld.Problem.of(env), reference_policy, 3)
    numbers = [
        {
            "trajectory": i + 1,
            "step": t,
            "row": row,
            "gap": estimate.gaps[i, t],
            "state": data.observations[row, 0],
            "action": data.actions[row, 0],
            "reward": data.rewards[row],
        }
        for i, rows in enumerate(estimate.rows)
        for t, row in enumerate(rows)
    ]
    comparisons = [
        Comparison(
            "true value at T = 5", ld.monte_carlo(env, reference_policy, 400_000, 0).value, 0.74104, "computed", 5e-4
        ),
        Comparison("MFMC with 3 trajectories from 100 rows", estimate.value),
    ]
    return Reproduction(estimate.plot(data), numbers, comparisons)
