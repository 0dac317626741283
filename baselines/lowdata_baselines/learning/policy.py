"""A policy that has been learnt: trees from the state to a decision, for each run of stages."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from lowdata_baselines.learning import rules
from lowdata_baselines.learning.induction import Lesson
from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.states import every_state, features_of
from lowdata_baselines.learning.trees import Trees
from lowdata_gym.core import Array, Column, Estimate, LowDataError, Transitions, columns
from lowdata_gym.core.distributions import Distribution
from lowdata_gym.core.names import MISSING, Names
from lowdata_gym.core.policy import KnownPolicy, Law, Setting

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
        states = columns.as_column("The states", states, problem.observation_space)
        features = features_of(problem.observation_space, states)
        if not np.isfinite(features).all():
            raise LowDataError("A state is NaN or infinite; for a table with blanks, use predict.")
        return self.menu.allowed(t, self.periods[first].predict(features), states)

    def law(self, setting: Setting) -> Law:
        """The policy among other names, where it reads each covariate and gives each action by its name."""
        own, theirs, menu = self.menu.problem.names or Names(), setting.names or Names(), self.menu
        if own.actions and theirs.actions and isinstance(setting.action_space, spaces.Discrete):
            labels = map(menu.problem.label, menu.tried()[:, 0])
            numbers = [[setting.action_space.start + theirs.action(label)] for label in labels]
            menu = replace(menu, choices=np.array(numbers, float))
        by_name = own.observations and theirs.observations and replace(own, actions=()) != replace(theirs, actions=())

        def distribution(t: int, states: Column) -> Distribution:
            if by_name:
                states = self._states(theirs.table(t, states), t)
            return menu.distribution(self.decisions(t, states))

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
        """
        import pandas as pd

        table = pd.DataFrame([subjects] if _is_one_subject(subjects) else subjects)
        actions = self.menu.likeliest(self.decisions(t, self._states(table, t)))
        actions = actions.reshape(len(table), self.menu.tried().shape[1])
        if actions.shape[1] > 1:
            return pd.DataFrame(actions, table.index)
        return pd.Series(list(map(self.menu.problem.label, actions[:, 0].tolist())), table.index, name="action")

    def _states(self, table: Any, t: int) -> Column:
        import pandas as pd

        from lowdata_baselines.learning.table_states import states_of

        return states_of(pd.DataFrame(table), self.menu.problem, t, self.fills)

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
        return f"LearntPolicy({self.menu.problem.horizon:,} steps, actions {self.menu.problem.action_space})"


def _is_one_subject(given: Any) -> bool:
    """Whether it is a dict or a Series of single values."""
    is_named = hasattr(given, "items") and not hasattr(given, "columns")
    return is_named and all(np.ndim(cell) == 0 for _, cell in given.items())


def _fills(data: Transitions) -> dict[str, float]:
    names, fills = data.observation_names or (), {}
    for name in names:
        if name + MISSING in names and (gaps := data.observations[:, names.index(name + MISSING)] > 0.5).any():
            fills[name] = float(data.observations[gaps.argmax(), names.index(name)])
    return fills
