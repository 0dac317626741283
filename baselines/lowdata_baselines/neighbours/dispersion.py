"""How far a point of the region can be from the data."""

import numpy as np
from gymnasium import spaces

from lowdata_baselines.neighbours.boxes import action_range
from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Array, LowDataError, Problem, Transitions, checked, counting_number

_MOST_NEIGHBOURS = 20_000_000
_MOST_CELLS = 500_000


def dispersion(data: Transitions, problem: Problem, k: int = 1, *, tolerance: float = 1e-3) -> float:
    """α_k: the largest distance from a state of the region, with any action, to its k-th nearest row.

    The supremum is bracketed, and the upper end returned, so a guarantee built on it holds. The bracket
    closes to the relative `tolerance` in a few dimensions; in many, the search stops earlier and the answer is
    only an upper bound. It is infinite if a discrete action has fewer than k rows. Unbounded continuous
    actions are taken over their range in the data.

    Args:
        data: The rows.
        problem: Their problem, with its region.
        k: Which neighbour counts.
        tolerance: The bracket's relative width.

    Examples:
        >>> data = ld.load("sin-system/noise-free-grid-100-v0")
        >>> round(lb.dispersion(data, ld.Problem.of(data)), 2)  # half a grid step of 2/9, on each of two axes
        0.22
    """
    problem = checked(data, problem)
    return dispersion_over(data, problem, k, tolerance, *state_action_box(data, problem))


def state_action_box(data: Transitions, problem: Problem) -> tuple[Array, Array]:
    """The corners of the region and, after them, of the continuous actions."""
    space = problem.action_space
    if problem.region is None or not isinstance(space, spaces.Box | spaces.Discrete):
        raise LowDataError(
            f"Dispersion needs Box states and Box or Discrete actions, not {problem.observation_space} and {space}."
        )
    low, high = problem.region.low.ravel(), problem.region.high.ravel()
    if isinstance(space, spaces.Box):
        low, high = map(np.append, (low, high), action_range(data, space), strict=True)
    return low.astype(np.float64), high.astype(np.float64)


def dispersion_over(data: Transitions, problem: Problem, k: int, tolerance: float, low: Array, high: Array) -> float:
    """The upper end of α_k over a box of states and continuous actions."""
    if counting_number("k", k) > len(data):
        raise LowDataError(f"k is {k:,}, and the data has {len(data):,} rows.")
    distance = Distance(data, problem)
    actions = problem.action_space.n if isinstance(problem.action_space, spaces.Discrete) else 1
    if len(distance.tree.sizes) < actions or distance.tree.sizes.min() < k or not np.isfinite([low, high]).all():
        return np.inf
    return _bracket(distance.tree, low / distance.scales, high / distance.scales, k, tolerance)


def _bracket(tree: Tree, low: Array, high: Array, k: int, tolerance: float) -> float:
    """Halve the cells that could hold the supremum. The k-th distance is 1-Lipschitz, which bounds it on each."""
    groups = np.arange(len(tree.sizes))
    centres, halves = (np.tile(line, (len(groups), 1)) for line in ((low + high) / 2, (high - low) / 2))
    uppers, fresh, reached = np.zeros(0), len(groups), 0.0
    budget = max(min(_MOST_NEIGHBOURS // k, _MOST_CELLS + 8 * len(tree.order)) // max(1, len(low) // 3) ** 2, 1000)
    while True:
        at_centre = tree.nearest(Points(centres[-fresh:], groups[-fresh:]), k)[1].max(axis=1)
        reached, budget = max(reached, at_centre.max()), budget - fresh
        uppers = np.append(uppers, at_centre * (1 + 2e-9) + tree.distance(halves[-fresh:], np.zeros_like(low)))
        level = reached * (1 + tolerance)
        if uppers.max() <= level or budget <= 0:
            return float(uppers.max())
        split = uppers > max(level, (level + uppers.max()) / 2 if budget < 4 * len(uppers) else 0)
        kept = ~split & (uppers >= reached)
        shift = np.eye(len(low))[halves[split].argmax(axis=1)] * halves[split] / 2
        centres = np.vstack([centres[kept], centres[split] - shift, centres[split] + shift])
        halves = np.vstack([halves[kept], *[halves[split] - shift] * 2])
        groups, uppers, fresh = (np.concatenate([groups[kept], *[groups[split]] * 2]), uppers[kept], 2 * len(shift))
