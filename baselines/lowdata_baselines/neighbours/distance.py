"""Δ((s, a), (s', a')) = ‖s - s'‖ + ‖a - a'‖, for states and actions of any flattenable space."""

from functools import cached_property

import numpy as np

from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Array, Column, LowDataError, Problem, Transitions, split


class Distance:
    """Places state-action pairs so that `tree` measures Δ between them and the data's rows.

    With discrete actions, only rows with the same action are neighbours. Discrete parts of a state are equal
    or not, and one that differs counts for more than any two rows' measurements do. Unless `raw`, each
    measurement that varies is divided by its standard deviation, so that its unit does not matter.

    Args:
        data: The rows.
        problem: Their problem.
        raw: Whether to keep the units. By default, they are kept if the problem has Lipschitz constants.

    Attributes:
        scales: What each measurement of the state, then of the action, is divided by.
        choices: The distinct discrete actions in the data. Group g is line g.
    """

    def __init__(self, data: Transitions, problem: Problem, raw: bool | None = None) -> None:
        self.problem = problem
        states, names = split(problem.observation_space, data.observations)
        actions, chosen = split(problem.action_space, data.actions)
        measured = [*states.T, *actions.T]
        self.scales = np.ones(len(measured))
        if problem.lipschitz is None if raw is None else not raw:
            self.scales = np.array([spread(column) for column in measured])
        self.choices, groups = distinct(chosen)
        self._group_of = {tuple(choice): group for group, choice in enumerate(self.choices.tolist())}
        self._mismatch = 1.0
        if names.size:
            self._mismatch += sum(np.ptp(column) / scale for column, scale in zip(measured, self.scales, strict=True))
        self._cut = names.shape[1] + states.shape[1]
        self._caps = np.append(np.full(names.shape[1], self._mismatch), np.full(len(measured), np.inf))
        self.rows = Points(self._coordinates(names, states, actions), groups)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.rows, self._cut, self._caps)

    def points(self, states: Column, actions: Column) -> Points:
        """Queries for `tree`. An action that the data never took gets group -1."""
        measured, names = split(self.problem.observation_space, states)
        amounts, chosen = split(self.problem.action_space, actions)
        if not chosen.size:
            groups = np.zeros(len(chosen), np.int64)
        elif len(chosen) == 1:
            groups = np.array([self._group_of.get(tuple(chosen[0].tolist()), -1)])
        else:
            kinds, inverse = distinct(chosen)
            groups = np.array([self._group_of.get(tuple(kind), -1) for kind in kinds.tolist()])[inverse]
        return Points(self._coordinates(names, measured, amounts), groups)

    def known_points(self, states: Column, actions: Column) -> Points:
        """`points`, refusing an action that the data never took."""
        points = self.points(states, actions)
        if self.choices.size and points.groups.min(initial=0) < 0:
            action = split(self.problem.action_space, actions)[1][points.groups.argmin()].squeeze().tolist()
            taken = self.choices[:20].squeeze(axis=1) if self.choices.shape[1] == 1 else self.choices[:20]
            raise LowDataError(
                f"The policy takes action {self.problem.label(action)}, which none of the {len(self.rows.groups):,} "
                f"rows took (they took {list(map(self.problem.label, taken.tolist()))}); collect rows with it."
            )
        return points

    def _coordinates(self, names: Array, states: Array, actions: Array) -> Array:
        measured = np.concatenate((states, actions), axis=1)
        measured /= self.scales
        return np.concatenate((names * self._mismatch, measured), axis=1) if names.size else measured


def spread(values: Array) -> float:
    """The standard deviation of values that vary by more than rounding; otherwise their size, or 1."""
    deviation, size = float(values.std()), float(abs(values[0]))
    return deviation if deviation > 1e-13 * size else size or 1.0


def distinct(lines: Array) -> tuple[Array, Array]:
    """The distinct lines of a matrix in sorted order, and each line's number among them."""
    numbers = np.zeros(len(lines), np.int64)
    for j, column in enumerate(lines.T):
        values, codes = np.unique(column, return_inverse=True)
        numbers = np.unique(numbers * len(values) + codes, return_inverse=True)[1] if j else codes
    first = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    first[numbers] = np.arange(len(lines))
    return lines[first], numbers
