"""Backward induction over the horizon, and the lessons that are worth keeping of it."""

from collections.abc import Callable

import numpy as np

from lowdata_baselines.learning.menu import Menu
from lowdata_gym.core import Array, Column, columns

type Lesson = tuple[int, Column, Array]
"""From some step on: some states, and the decision in each."""
type Backup = Callable[[int, Array], tuple[Array, Array]]
"""From t and V_{t+1}: the decisions at t, and V_t."""

LONGEST = 500  # steps of lookahead; earlier decisions are all alike
_NEGLIGIBLE = 1e-3  # the weight of a reward that is not worth looking ahead to
_EACH_ITS_OWN = 64  # with no more steps, each may have its own lesson
_GROWTH = 1.6  # otherwise lessons are this factor apart in the steps that are left
_CHANGED = 0.002  # the mean change of a decision, as a share of its range, that is worth a lesson


def induction(menu: Menu, states: Column, backup: Backup) -> tuple[list[Lesson], Array]:
    """What to do in some states over the whole horizon, and their values at its start."""
    horizon, discount = menu.problem.horizon, menu.problem.discount
    steps = min(horizon, LONGEST)
    if horizon > _EACH_ITS_OWN:
        steps = int(np.count_nonzero(discount ** np.arange(steps) > _NEGLIGIBLE))
    values = np.zeros(columns.length(states))
    by_steps_left: dict[int, Array] = {}
    for left in range(1, steps + 1):
        decisions, values = backup(horizon - left, values)
        if horizon <= _EACH_ITS_OWN or left >= _GROWTH * max(by_steps_left, default=0) or left == steps:
            by_steps_left[left] = decisions

    ranges = np.maximum(np.ptp(menu.limits[-1], axis=0), 1e-300)
    lessons: list[Lesson] = [(0, states, by_steps_left.pop(steps))]
    for left, decisions in reversed(by_steps_left.items()):
        if np.mean(np.abs(decisions - lessons[-1][2]) / ranges) > _CHANGED:
            lessons.append((horizon - left, states, decisions))
    return lessons, values
