"""Δ((s, a), (s', a')) = ‖s - s'‖ + ‖a - a'‖, for states and actions of any flattenable space."""

from functools import cached_property

import numpy as np

from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Actor, Array, Column, LowDataError, Problem, Transitions, columns, split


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
        amounts: The number of measurements in an action.
    """

    def __init__(self, data: Transitions, problem: Problem, raw: bool | None = None) -> None:
        self.problem, self._actions = problem, data.actions
        states, names = split(problem.observation_space, data.observations)
        actions, chosen = split(problem.action_space, data.actions)
        measured = [*states.T, *actions.T]
        self.amounts = actions.shape[1]
        self.scales = np.ones(len(measured))
        if problem.lipschitz is None if raw is None else not raw:
            self.scales = np.array([spread(column) for column in measured])
        self.choices, groups = distinct(chosen)
        self._group_of = {tuple(choice): group for group, choice in enumerate(self.choices.tolist())}
        self._mismatch = 1.0
        if names.size:
            self._mismatch += sum(np.ptp(column) / scale for column, scale in zip(measured, self.scales, strict=True))
        self.cut = names.shape[1] + states.shape[1]
        self.caps = np.append(np.full(names.shape[1], self._mismatch), np.full(len(measured), np.inf))
        self.rows = Points(self._coordinates(names, states, actions), groups)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.rows, self.cut, self.caps)

    def points(self, states: Column, actions: Column) -> Points:
        """Queries for `tree`. An action that the data never took gets group -1."""
        measured, names = split(self.problem.observation_space, states)
        amounts, chosen = split(self.problem.action_space, actions)
        return Points(self._coordinates(names, measured, amounts), self._groups(chosen))

    def known_points(self, states: Column, actions: Column) -> Points:
        """`points`, refusing an action that the data never took."""
        points = self.points(states, actions)
        self._require_taken(actions, points.groups)
        return points

    def known_groups(self, actions: Column) -> Array:
        """The groups of `known_points`."""
        groups = self._groups(split(self.problem.action_space, actions)[1])
        self._require_taken(actions, groups)
        return groups

    def chances(self, actor: Actor, t: int, states: Column) -> Array | None:
        """A policy's probability of each group's action in each state; None unless it knows, and takes no other."""
        chances = actor.chances(t, states, self.examples)
        return chances if chances is not None and np.allclose(chances.sum(axis=1), 1) else None

    @cached_property
    def examples(self) -> Column:
        """An action of each group."""
        return columns.take(self._actions, np.unique(self.rows.groups, return_index=True)[1])

    def _groups(self, chosen: Array) -> Array:
        if not chosen.size:
            return np.zeros(len(chosen), np.int64)
        if len(chosen) == 1:
            return np.array([self._group_of.get(tuple(chosen[0].tolist()), -1)])
        kinds, inverse = distinct(chosen)
        return np.asarray(np.array([self._group_of.get(tuple(kind), -1) for kind in kinds.tolist()])[inverse])

    def _require_taken(self, actions: Column, groups: Array) -> None:
        if self.choices.size and groups.min(initial=0) < 0:
            action = split(self.problem.action_space, actions)[1][groups.argmin()].squeeze().tolist()
            taken = self.choices[:20].squeeze(axis=1) if self.choices.shape[1] == 1 else self.choices[:20]
            raise LowDataError(
                f"The policy takes action {self.problem.label(action)}, which none of the {len(self.rows.groups):,} "
                f"rows took (they took {list(map(self.problem.label, taken.tolist()))}); collect rows with it or, "
                "if it does not exist, list those that do in action_space=."
            )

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
