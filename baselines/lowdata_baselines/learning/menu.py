"""The actions that a learnt policy may take, and its decisions as numbers that can be averaged."""

from dataclasses import dataclass, field, replace

import numpy as np
from gymnasium import spaces

from lowdata_baselines.learning.states import different
from lowdata_baselines.learning.support import Restrictions, capped_amounts, closed_choices, gaps
from lowdata_baselines.neighbours.boxes import lattice
from lowdata_baselines.neighbours.distance import distinct
from lowdata_gym.core import Array, Column, NotApplicable, Problem, Transitions, columns, features_of
from lowdata_gym.core.distributions import Categorical, Certain, Distribution

MOST_DOSES, _ROWS_A_DOSE = 12, 3  # amounts that recur so are the only ones that exist
_LEVELS = {1: 9, 2: 5, 3: 3}  # on each axis of the grid of amounts
_MOST_AMOUNTS = 32  # that are tried on more axes
_BY_CHANCE = 0.01  # an action was not offered at a stage if chance would leave it out less often than this
_FEW_STAGES, _MANY_ROWS = 12, 20  # a log with no more stages, of so many rows, is taken for a trial
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Menu:
    """The actions of a log. A decision is a probability for each of `choices`; or, with none, the amounts themselves.

    Attributes:
        problem: The spaces, horizon and names.
        choices: The distinct logged actions, each as a flat line; None if they are continuous.
        limits: For each stage, the least and the most that each number of a decision may be; then those for any.
        by_stage: Whether each stage is a decision of its own, so that there is none past the horizon.
        restrictions: What a trial kept from some kinds of subject.
        gaps: Stretches of amounts that are not offered: the axis and the two ends of each.
    """

    problem: Problem
    choices: Array | None
    limits: Array
    by_stage: bool
    restrictions: Restrictions = field(default_factory=lambda: Restrictions(np.zeros((0, 0, 0)), np.zeros((0, 3))))
    gaps: Array = field(default_factory=lambda: np.zeros((0, 3)))

    @staticmethod
    def of(data: Transitions, problem: Problem, by_stage: bool) -> Menu:
        """With `by_stage`, a stage offers only what was taken in it. Otherwise it must be clear that it lacked more."""
        space = problem.action_space
        if not isinstance(space, columns.FIXED_SHAPE):
            raise NotApplicable(f"This learner takes Box or discrete actions, not {space}; flatten them.")
        choices = distinct(_lines(data.actions))[0]
        is_whole = not isinstance(space, spaces.Box) or space.low.dtype.kind != "f"
        is_finite = is_whole or len(choices) <= min(MOST_DOSES, max(len(data) // _ROWS_A_DOSE, 1))
        menu = Menu(problem, choices if is_finite else None, np.zeros(0), by_stage)
        decisions, decided = menu.decisions(data.actions), menu.decided(data.timesteps, data.observations)
        overall = [decisions.min(axis=0) * (not is_finite), decisions.max(axis=0)]
        limits = np.array([overall] * (min(data.timesteps.max() + 1, problem.horizon) + 1))
        stages = [decided & (data.timesteps == t) for t in range(len(limits) - 1)]
        states = different(problem.observation_space, data.observations)[1]
        variety = [len(np.unique(states[rows])) for rows in stages]
        for t, rows in enumerate(stages):
            own = decisions[rows]
            if len(own) and (by_stage or (problem.horizon <= _FEW_STAGES and len(own) >= _MANY_ROWS)):
                limits[t] = own.min(axis=0) * (not is_finite), own.max(axis=0)
            elif is_finite and 2 * variety[t] > np.mean(variety):  # a start of its own calls for actions of its own
                limits[t, 1] = own.any(axis=0) | ((1 - decisions.mean(axis=0)) ** len(own) > _BY_CHANCE)
        menu = replace(menu, limits=limits)
        if not is_finite:
            menu = replace(menu, gaps=gaps(decisions))
        return menu._restricted(data[decided]) if by_stage else menu

    def _restricted(self, data: Transitions) -> Menu:
        features, decisions = self._features(data.timesteps, data.observations), self.decisions(data.actions)
        if self.choices is None:
            return replace(self, restrictions=capped_amounts(features, decisions))
        offered = self.limits[data.timesteps.clip(max=len(self.limits) - 1), 1] > 0
        return replace(self, restrictions=closed_choices(features, decisions > 0, offered))

    def _features(self, stages: Array | int, states: Column) -> Array:
        features = features_of(self.problem.observation_space, states)
        return np.column_stack([np.broadcast_to(stages, len(features)), features])

    def _within_restrictions(self, t: int, states: Column, decisions: Array) -> Array:
        if not len(self.restrictions.regions):
            return decisions
        return self.restrictions.clip(self._features(t, states), decisions)

    def decisions(self, actions: Column) -> Array:
        """Those of taking some actions. One that is not among the choices has no probability."""
        if self.choices is None:
            return _lines(actions)
        return np.asarray(self.places(actions)[:, None] == np.arange(len(self.choices)), np.float64)

    def places(self, actions: Column) -> Array:
        """Each action's place among the choices, or -1."""
        choices, lines = self.tried(), _lines(actions)
        if isinstance(self.problem.action_space, spaces.Box):  # as the space's dtype may have rounded them
            choices, lines = choices.astype(np.float32), lines.astype(np.float32)
        if lines.shape[1] > 1:
            choices, lines = np.split(distinct(np.vstack([choices, lines]))[1], [len(choices)])
        order = np.argsort(choices.ravel())
        places = order[np.searchsorted(choices.ravel()[order], lines.ravel()).clip(max=len(order) - 1)]
        return np.where(choices.ravel()[places] == lines.ravel(), places, -1)

    def decided(self, stages: Array, states: Column) -> Array:
        """Whether each of some subjects had a decision to take."""
        decided = np.ones(len(stages), bool)
        if names := self.problem.names:
            for t in names.repeated_actions:
                decided[stages == t] = ~names.undecided(t, states[stages == t])[0]
        return decided

    def offered(self, t: int, states: Column) -> Array:
        """Whether a stage offers each choice in each state. Where it would offer none, it offers all that it has."""
        staged = np.tile(self.limits_at(t)[1] > 0, (columns.length(states), 1))
        offered = self._within_restrictions(t, states, staged) > 0
        return np.where(offered.any(axis=1, keepdims=True), offered, staged)

    def amounts(self, t: int, wanted: Array) -> Array:
        """The nearest that a stage offers."""
        amounts = wanted.clip(*self.limits_at(t))
        for axis, low, high in self.gaps:
            own = amounts[..., int(axis)]
            own[:] = np.where((low < own) & (own < high), np.where(own - low < high - own, low, high), own)
        return np.asarray(amounts)

    def limits_at(self, t: int) -> Array:
        return np.asarray(self.limits[min(t, len(self.limits) - 1)])

    def allowed(self, t: int, decisions: Array, states: Column) -> Array:
        """Decisions within what a stage offers. A subject who has none to take goes on with the last action."""
        if self.choices is None:
            decisions = self.amounts(t, self._within_restrictions(t, states, decisions))
        else:
            offered = self.offered(t, states)
            decisions = np.where(offered & (decisions > _NEGLIGIBLE), decisions, 0)
            decisions += offered & ~decisions.any(axis=1, keepdims=True)
            decisions /= decisions.sum(axis=1, keepdims=True)
        if (names := self.problem.names) and t in names.repeated_actions:
            undecided, last = names.undecided(t, states)
            decisions[undecided] = self.decisions(last)[undecided]
        return np.asarray(decisions)

    def tried(self) -> Array:
        """The flat actions that are worth trying: the choices, or a grid over the logged amounts."""
        return self.amounts(-1, grid(*self.limits[-1])) if self.choices is None else self.choices

    def actions(self, lines: Array) -> Array:
        """Flat actions in their space's shape."""
        space = self.problem.action_space
        return lines.reshape(len(lines), *(space.shape or ())).astype(float if isinstance(space, spaces.Box) else int)

    def distribution(self, decisions: Array) -> Distribution:
        return Certain(self.actions(decisions)) if self.choices is None else _Chosen(decisions, 0, self)

    def likeliest(self, decisions: Array) -> Array:
        """The most probable action of each decision."""
        return self.actions(decisions if self.choices is None else self.choices[decisions.argmax(axis=1)])


@dataclass
class _Chosen(Categorical):
    """One of a menu's choices."""

    menu: Menu

    def sample(self, rng: np.random.Generator) -> Array:
        assert self.menu.choices is not None
        return self.menu.actions(self.menu.choices[super().sample(rng)])

    def probability(self, actions: Array) -> Array:
        return super().probability(self.menu.places(actions))


def grid(low: Array, high: Array) -> Array:
    """Some points that span a box."""
    if len(low) in _LEVELS:
        return lattice(low, high, _LEVELS[len(low)])
    from scipy.stats import qmc

    return np.asarray(low + (high - low) * qmc.Sobol(len(low), rng=0).random(_MOST_AMOUNTS))


def _lines(actions: Array) -> Array:
    return np.asarray(actions, np.float64).reshape(len(actions), -1)
