"""A policy that has been learnt: trees from the state to a decision, for each run of stages."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from lowdata_baselines.learning import rules
from lowdata_baselines.learning.induction import Lesson
from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.states import every_state
from lowdata_baselines.learning.translation import translation
from lowdata_baselines.learning.trees import Trees
from lowdata_gym.core import Array, Column, Estimate, LowDataError, Problem, Transitions, columns, features_of
from lowdata_gym.core.distributions import Distribution
from lowdata_gym.core.names import MISSING, Names
from lowdata_gym.core.policy import KnownPolicy, Law, Setting
from lowdata_gym.core.problem import as_states

_TREES = 12  # where every state has been taught, one is exact


class Assessment(NamedTuple):
    """A learnt policy's value, and its gain on the logged behaviour."""

    estimate: Estimate
    improvement: Estimate


class LearntPolicy(KnownPolicy):
    """What `learn`, `behaviour_cloning`, `spibb`, `ramdp` and `load_policy` give.

    It is called as `policy(t, state)`, and has `probability(t, states, actions)`. With discrete actions it is random
    where it keeps to a random behaviour.

    Attributes:
        menu: The actions that each stage offers, and the problem.
        periods: The trees that decide from each step on.
        fills: What stands for each covariate where it is missing.
        data: The rows that it was learnt from; None once it has been saved and loaded.
        assess: What works out its assessment.
    """

    def __init__(self, menu: Menu, periods: dict[int, Trees], fills: dict[str, float]) -> None:
        super().__init__(menu.problem.action_space, 0)
        self.menu, self.periods, self.fills = menu, periods, fills
        self.stochastic = menu.choices is not None
        self.data: Transitions | None = None
        self.assess: Callable[..., Assessment] | None = None

    @staticmethod
    def distilled(data: Transitions, menu: Menu, lessons: Iterable[Lesson], rng: np.random.Generator) -> LearntPolicy:
        """The policy that repeats some lessons, and interpolates between their states."""
        space = menu.problem.observation_space
        listed, periods = every_state(space), {}
        for t, states, decisions in lessons:
            is_whole = listed is not None and columns.length(states) >= columns.length(listed)
            trees = Trees.fitted(features_of(space, states), decisions, rng, 1 if is_whole else _TREES)
            periods[t] = trees.compact()
        policy = LearntPolicy(menu, periods, _fills(data))
        policy.data = data
        return policy

    def decisions(self, t: int, states: Column) -> Array:
        """Each state's probabilities of the menu's choices, or its amounts."""
        problem = self.menu.problem
        if not isinstance(t, Integral) or t < 0 or (self.menu.by_stage and t >= problem.horizon):
            raise LowDataError(f"The policy was learnt for steps 0 to {problem.horizon - 1}, not step {t!r}.")
        first = max(step for step in self.periods if step <= t) if t < problem.horizon else 0
        states = self._checked(states)
        return self.menu.allowed(t, self.periods[first].predict(features_of(problem.observation_space, states)), states)

    def _checked(self, given: Column) -> Column:
        """Some states, with what is marked as missing filled in as it was in the data."""
        space, names = self.menu.problem.observation_space, self.menu.problem.names
        states = columns.as_column("The states", given, space)
        if not np.isfinite(columns.as_lines(states)).all():
            raise LowDataError("A state is NaN or infinite; for a table with blanks, use predict.")
        if isinstance(space, columns.FINITE) and len(states):
            return as_states("A state", space, states)
        if names and self.fills:
            states = np.array(states, float)
            for name, fill in self.fills.items():
                states[states[:, names.observations.index(name + MISSING)] > 0.5, names.observations.index(name)] = fill
        return states

    def law(self, setting: Setting) -> Law:
        """The policy among other names, where it reads each covariate and gives each action by its name."""
        problem, translated = self.menu.problem, translation(self.menu, setting)
        own, theirs = _of_states(problem.names), _of_states(setting.names)

        def distribution(t: int, states: Column) -> Distribution:
            if own.observations and theirs.observations and own != theirs:
                states = _read(theirs.table(t, states), problem, t)[1]
            return translated(self.decisions(t, states))

        return distribution

    def predict(self, subjects: Any, t: int = 0) -> Any:
        """The likeliest action for each of some subjects.

        Args:
            subjects: A DataFrame, or what makes one, with the state's columns as the data named and labelled them.
                Other columns are ignored. A later stage needs the earlier observations and actions too.
            t: The step.

        Returns:
            A Series of the actions' labels or numbers, with the table's index; or a DataFrame, if an action has
            several numbers.

        Raises:
            LowDataError: A column is absent, or holds a label or a blank that the data never did.

        Examples:
            >>> data = ld.load("wet-chicken/medium-1000-v0")
            >>> lb.behaviour_cloning(data, ld.Problem.of(data)).predict({"x": [4], "y": [2]}).tolist()
            ['paddle back']
        """
        import pandas as pd

        table, states = _read(subjects, self.menu.problem, t)
        actions = self.menu.likeliest(self.decisions(t, states))
        actions = actions.reshape(len(table), self.menu.tried().shape[1])
        if actions.shape[1] > 1:
            return pd.DataFrame(actions, table.index, (self.menu.problem.names or Names()).action_parts or None)
        return pd.Series(list(map(self.menu.problem.label, actions[:, 0].tolist())), table.index, name="action")

    def describe(self) -> str:
        """A short rule in the data's own names, and how closely it follows the policy on the logged states."""
        return self.rule

    @cached_property
    def rule(self) -> str:
        assert self.data is not None
        return rules.described(self.menu, self.decisions, self.data)

    @property
    def estimate(self) -> Estimate:
        """Its value, with a 90% interval that allows for the learning. It is worked out when first asked for."""
        return self.assessment.estimate

    @property
    def improvement(self) -> Estimate:
        """Its value less that of the logged behaviour, likewise. A gain is claimed if the interval is above 0."""
        return self.assessment.improvement

    @cached_property
    def assessment(self) -> Assessment:
        if self.assess is None:
            raise LowDataError(
                "This policy has no estimate: only lb.learn gives one, and a file keeps it only if it was asked for "
                "before saving. On data that the policy was not learnt from, use lb.evaluate and lb.compare."
            )
        return self.assess(self)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write it to an HDF5 file for `load_policy`, with its rule, and its estimate if that has been asked for.

        The file holds no code and none of the data's rows.
        """
        from lowdata_baselines.policy_file import save_policy

        save_policy(self, path, overwrite)

    def __repr__(self) -> str:
        return f"LearntPolicy(horizon {self.menu.problem.horizon:,}, actions {self.menu.problem.action_space})"


def _of_states(names: Names | None) -> Names:
    return replace(names or Names(), actions=(), action_parts=())


def _read(subjects: Any, problem: Problem, t: int) -> tuple[Any, Column]:
    """Some subjects as a DataFrame, and their states."""
    from lowdata_gym.data.formats.table.states import as_frame, states_of

    frame = as_frame(subjects)
    return frame, states_of(frame, problem, t)


def _fills(data: Transitions) -> dict[str, float]:
    names, fills = data.observation_names or (), {}
    for name in names:
        if name + MISSING in names and (gaps := data.observations[:, names.index(name + MISSING)] > 0.5).any():
            fills[name] = float(data.observations[gaps.argmax(), names.index(name)])
    return fills
