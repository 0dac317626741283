"""What a person checks first in a dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem, Space

NEEDED = ("actions", "rewards", "terminations", "truncations", "timesteps")
_MOST_STAGES, _MOST_ACTIONS = 12, 40  # past these, the counts are over all stages, or left out


def summary(
    rows: Mapping[str, Any], action_space: Space, labels: Sequence[str] | None, problem: Problem | None
) -> dict[str, Any]:
    """Subjects, visits, early ends, the mean return, and the count and mean reward by stage and action."""
    steps, rewards = rows["timesteps"], rows["rewards"]
    found: dict[str, Any] = {}
    if len(steps) and steps.min() >= 0:
        # A subject's rows may be broken by a missing one, so a new subject begins only where the step does not rise.
        firsts = np.flatnonzero(np.diff(steps, prepend=np.inf) <= 0)
        lasts = np.append(firsts[1:], len(steps)) - 1
        visits, early = lasts - firsts + 1, steps[lasts] < steps.max()
        found |= {
            "subjects": len(firsts),
            "visits": {"fewest": int(visits.min()), "median": float(np.median(visits)), "most": int(visits.max())},
            "early_ends": {
                "for good": int((early & rows["terminations"][lasts]).sum()),
                "cut off": int((early & ~rows["terminations"][lasts]).sum()),
            },
            "mean_return": float(rewards.sum() / len(firsts)),
        }
        if problem is not None and problem.discount < 1:
            found["mean_discounted_return"] = float(rewards @ problem.discount**steps / len(firsts))
    if isinstance(action_space, spaces.Discrete) and len(steps):
        found["by_action"] = _by_action(rows["actions"], rewards, steps, int(action_space.start), labels)
    return found


def _by_action(actions: Array, rewards: Array, steps: Array, first: int, labels: Sequence[str] | None) -> list[Any]:
    taken, action = np.unique(actions, return_inverse=True)
    if len(taken) > _MOST_ACTIONS:
        return []
    staged = steps.min() >= 0 and steps.max() < _MOST_STAGES
    cells = action + len(taken) * steps if staged else action
    counts, totals = np.bincount(cells), np.bincount(cells, rewards)
    named = [labels[code - first] if labels else code for code in taken.tolist()]
    return [
        {
            "stage": cell // len(taken) + 1 if staged else "all",
            "action": named[cell % len(taken)],
            "rows": int(counts[cell]),
            "mean_reward": float(totals[cell] / counts[cell]),
        }
        for cell in np.flatnonzero(counts).tolist()
    ]
