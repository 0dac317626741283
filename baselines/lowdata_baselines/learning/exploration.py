"""Where to plan: around the data, towards the best rewards, and then wherever the plan so far goes."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial import KDTree

from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.learning.anchors import NOISE_DRAWS, POSTERIOR_DRAWS, Anchors
from lowdata_baselines.learning.behaviour import Behaviour
from lowdata_baselines.learning.credit import Credit
from lowdata_baselines.learning.induction import LONGEST, Lesson
from lowdata_baselines.learning.interpolation import Interpolation
from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.policy import LearntPolicy
from lowdata_baselines.learning.states import different
from lowdata_baselines.models.model import within
from lowdata_baselines.models.posterior import UNIFORMS, Outcome
from lowdata_baselines.models.smooth import Smooth
from lowdata_gym.core import Array, Column, Transitions, columns, features_of
from lowdata_gym.core.seeds import draw_seed

type Act = Callable[[int, Column], Column]

_STEPS_IN_ALL, _FEWEST_ANCHORS, _MOST_ANCHORS = 150_000, 600, 2800  # the model's steps bound the cost
_SHARES = (3 / 7, 2 / 7, 2 / 7)  # of the anchors, in each round
_WALKS, _WALK_STEPS, _HELD_STEPS = 100, 10, 5  # a random action is held, or it would go nowhere
_CLIMBS, _BEST = 2, 60  # further walks, from so many states of the best reward or value
_LONGEST_RUN, _RUN_STEPS_IN_ALL, _FEWEST_RUNS = 200, 2000, 20
_STRAYING = 0.15  # the chance of a random action on a run
_LESSONS_FOLLOWED, _RUNS_COMPARED = 5, 100
_BLURRED, _SHARP = 14, 4  # further neighbours. Blur keeps a plan off cliffs, and costs precision; the model judges.
_TESTED, _NOISY = 200, 0.02  # a system is noisy if two draws leave this share of some outcome's variance


def explored(log: Log, dynamics: Smooth, menu: Menu, behaviour: Behaviour, rng: np.random.Generator) -> list[Lesson]:
    """The improved behaviour in a model of measured states."""
    data = log.data
    explorer = _Explorer(data, dynamics, menu, rng)
    is_noisy = explorer.is_noisy()
    credit = Credit(log, dynamics, behaviour.narrowness, is_noisy, rng)
    anchors = Anchors(dynamics, credit, menu, behaviour, is_noisy)
    steps_an_anchor = len(menu.tried()) * (POSTERIOR_DRAWS + (NOISE_DRAWS if is_noisy else 1))
    count = np.clip(_STEPS_IN_ALL // steps_an_anchor, _FEWEST_ANCHORS, _MOST_ANCHORS)
    anchors.add(explorer.spread(explorer.walks(), None, int(_SHARES[0] * count)), rng)
    lessons, values = anchors.plan(_BLURRED)
    for share in _SHARES[1:]:
        visited = explorer.runs(lessons, anchors.states, values)
        if columns.length(further := explorer.spread(visited, anchors.states, int(share * count))):
            anchors.add(further, rng)
            lessons, values = anchors.plan(_BLURRED)
    if is_noisy:
        return lessons
    seed = draw_seed(rng)
    return max(lessons, anchors.plan(_SHARP)[0], key=lambda plan: explorer.value(plan, credit, seed))


class _Explorer:
    def __init__(self, data: Transitions, dynamics: Smooth, menu: Menu, rng: np.random.Generator) -> None:
        self._data, self._dynamics, self._menu, self._rng = data, dynamics, menu, rng
        self._problem, self._space = menu.problem, menu.problem.observation_space
        self._logged = columns.as_column("observations", data.observations, self._space)
        self._tried = menu.actions(menu.tried())

    def is_noisy(self) -> bool:
        rows = self._rng.integers(len(self._data), size=_TESTED)
        states, actions = columns.take((self._logged, self._data.actions), rows)
        outcomes = []
        for uniforms in self._rng.random((2, _TESTED, UNIFORMS)):
            step = self._dynamics.step(states, actions, uniforms, None)
            changes = features_of(self._space, step.states) - features_of(self._space, states)
            outcomes.append(np.column_stack([changes, step.rewards]))
        first, second = outcomes
        return bool(((first - second).var(axis=0) / 2 > _NOISY * first.var(axis=0)).any())

    def walks(self) -> Column:
        """The states of the data and of random walks from it, which then go on from the best rewards that they find."""
        starts = columns.join([self._some(self._logged, 2 * _WALKS), self._some(self._problem.starts, _WALKS)])
        states, rewards = self._walked(starts)
        for _ in range(_CLIMBS):
            further, earned = self._walked(columns.take(states, np.argsort(-rewards, kind="stable")[:_BEST]))
            states, rewards = columns.join([states, further]), np.append(rewards, earned)
        return columns.join([self._some(self._logged, _MOST_ANCHORS), states])

    def runs(self, lessons: list[Lesson], anchors: Column, values: Array) -> Column:
        """The states of whole runs of a plan from the starts, and of short ones from any anchors and from the best."""
        policy = self._roughly(lessons)

        def act(t: int, states: Column) -> Array:
            actions = np.array(self._menu.distribution(policy.decisions(t, states)).sample(self._rng))
            strays = self._rng.random(len(actions)) < _STRAYING
            actions[strays] = self._some(self._tried, int(strays.sum()))
            return actions

        steps = min(self._problem.horizon, _LONGEST_RUN)
        starts = self._some(self._problem.starts, max(_FEWEST_RUNS, _RUN_STEPS_IN_ALL // steps))
        best = columns.take(anchors, np.argsort(-values)[: len(values) // 10 + 1])
        elsewhere = columns.join([self._some(anchors, _BEST), self._some(best, _BEST)])
        return columns.join([self._run(act, starts, steps)[0], self._run(act, elsewhere, min(steps, _WALK_STEPS))[0]])

    def value(self, lessons: list[Lesson], credit: Credit, seed: int) -> float:
        """The mean of what a plan is credited with in the model, from starts that the seed decides."""
        policy, rng = self._roughly(lessons), np.random.default_rng(seed)
        starts = self._problem.starts
        starts = columns.take(starts, rng.integers(columns.length(starts), size=_RUNS_COMPARED))

        def act(t: int, states: Column) -> Column:
            return self._menu.distribution(policy.decisions(t, states)).sample(rng)

        steps = self._steps(act, starts, min(self._problem.horizon, LONGEST), rng)
        totals = [credit(states, actions, [outcome])[0].rewards.sum() for states, actions, outcome in steps]
        return float(self._problem.discount ** np.arange(len(totals)) @ totals / _RUNS_COMPARED)

    def _roughly(self, lessons: list[Lesson]) -> LearntPolicy:
        some = lessons[:: len(lessons) // _LESSONS_FOLLOWED + 1]
        return LearntPolicy.distilled(self._data, self._menu, some, self._rng)

    def spread(self, visited: Column, anchors: Column | None, count: int) -> Column:
        """Some visited states, each drawn by its squared distance from the anchors so far, as in k-means++."""
        visited = different(self._space, visited)[0]
        known = 0 if anchors is None else columns.length(anchors)
        points = Interpolation(self._space, visited if anchors is None else columns.join([anchors, visited])).anchors
        old, new = points[:known], points[known:]
        squares = KDTree(old).query(new)[0] ** 2 if known else np.full(len(new), 1e9)
        chosen: list[int] = []
        while len(chosen) < count and squares.any():
            cumulative = squares.cumsum()
            chosen.append(int(np.searchsorted(cumulative, self._rng.random() * cumulative[-1])))
            squares = np.minimum(squares, ((new - new[chosen[-1]]) ** 2).sum(axis=1))
        return columns.take(visited, np.array(chosen, int))

    def _walked(self, starts: Column) -> tuple[Column, Array]:
        held = [self._some(self._tried, columns.length(starts)) for _ in range(0, _WALK_STEPS, _HELD_STEPS)]
        steps = min(self._problem.horizon, _WALK_STEPS)
        return self._run(lambda t, states: held[t // _HELD_STEPS][: columns.length(states)], starts, steps)

    def _run(self, act: Act, starts: Column, steps: int) -> tuple[Column, Array]:
        """The states on the way, and the reward of each."""
        visited, _, outcomes = zip(*self._steps(act, starts, steps, self._rng), strict=True)
        return columns.join(visited), np.concatenate([outcome.rewards for outcome in outcomes])

    def _steps(
        self, act: Act, states: Column, steps: int, rng: np.random.Generator
    ) -> Iterator[tuple[Column, Column, Outcome]]:
        """The states, actions and outcomes at each step, of the trajectories that have not ended."""
        for t in range(steps):
            if not (count := columns.length(states)):
                return
            actions = act(t, states)
            outcome = self._dynamics.step(states, actions, rng.random((count, UNIFORMS)), None)
            yield states, actions, outcome
            states = columns.take(within(self._space, outcome.states), ~outcome.terminations)

    def _some(self, column: Column, count: int) -> Column:
        return columns.take(column, self._rng.integers(columns.length(column), size=count))
