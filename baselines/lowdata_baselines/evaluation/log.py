"""A dataset with all that the estimators derive from it, each part made once and only when it is needed."""

from functools import cached_property

import numpy as np

from lowdata_baselines.models import behaviour
from lowdata_baselines.models.habit import Habit
from lowdata_baselines.models.history import History
from lowdata_baselines.models.screening import stage_matters, stages_differ
from lowdata_baselines.models.subjects import Subjects
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import Array, NotApplicable, Policy, Problem, Transitions, checked, columns

_FEW_VALUES, _ROWS_A_VALUE = 12, 5  # rewards that recur so are taken to be all that there are
_PEEKED = 1000  # rewards, which is enough to show that there are many
_HARDLY_ANY = 0.01  # of the episodes that ended for good
_FEW_SUBJECTS = 12  # with fewer, an interval that takes subjects as its units is too rough

ESTIMATED = "The data has no logged probabilities, so they are estimated from the stage and the history."


def is_logged(policy: Policy) -> bool:
    """Whether a policy is "logged": whatever chose the logged actions."""
    return isinstance(policy, str) and policy == "logged"


class Log:
    """Checked rows, and their completed problem.

    With `in_stretches`, a few episodes that are far longer than the horizon are cut into subjects of that length.

    Attributes:
        has_subjects: Whether the rows are episodes, some of them from the start.
        stages_differ: Whether each stage has covariates of its own.
    """

    def __init__(self, data: Transitions, problem: Problem, in_stretches: bool = False) -> None:
        self.problem = checked(data, problem)
        if self.problem.horizon == 1 and data.timesteps.max() < 0:  # with one step to take, any row is a subject
            data = data.replace(timesteps=np.zeros(len(data), np.int64))
        if in_stretches and _has_few_long_episodes(data, self.problem):
            data = data.replace(timesteps=data.timesteps % self.problem.horizon)
        self.data, self.has_subjects = data, bool(data.timesteps.min() == 0)
        self.stages_differ = stages_differ(self.problem)

    @cached_property
    def distance(self) -> Distance:
        return Distance(self.data, self.problem, raw=False)

    @cached_property
    def subjects(self) -> Subjects:
        if not self.has_subjects:
            raise NotApplicable(
                "This needs episodes from their start, and the data has isolated transitions or none with timestep 0; "
                "give lb.evaluate the policy itself."
            )
        return Subjects(self.data)

    @cached_property
    def lasting(self) -> int:
        """The horizon; or the longest episode, if that is shorter and those that were cut off are hardly any."""
        subjects = self.subjects
        ends = self.data.terminations[subjects.lasts[subjects.stages[subjects.lasts] == subjects.longest - 1]]
        is_over = ends.all() or len(ends) <= _HARDLY_ANY * self.data.terminations.sum()
        return min(self.problem.horizon, subjects.longest) if is_over else self.problem.horizon

    @cached_property
    def history(self) -> History:
        return History(self.data, self.distance, self.subjects)

    @cached_property
    def habit(self) -> Habit:
        return Habit(self.distance)

    @cached_property
    def probabilities(self) -> Array:
        """Those of the logged actions: as logged, or else estimated."""
        if self.data.probabilities is not None:
            return self.data.probabilities
        return behaviour.action_probabilities(self.data, self.distance, self.subjects, self.history)

    @cached_property
    def is_randomised(self) -> bool:
        """Whether an action's probability depends on nothing but the stage."""
        cells = self.subjects.stages * len(self.distance.choices) + self.distance.rows.groups
        typical = np.zeros(cells.max() + 1)
        typical[cells] = self.probabilities
        return bool(np.allclose(self.probabilities, typical[cells]))

    @cached_property
    def staying(self) -> Array | None:
        """For each row, the estimated probability that its subject stayed for the next stage; None if all did."""
        subjects, horizon = self.subjects, min(self.problem.horizon, self.subjects.longest)
        lasts = subjects.lasts
        finished = self.data.terminations[lasts] | (subjects.stages[lasts] >= horizon - 1)
        if finished.all() and (subjects.stages[lasts] == lasts - subjects.firsts).all():
            return None
        return behaviour.staying_probabilities(self.data, subjects, self.history, horizon)

    @cached_property
    def starts_are_the_subjects(self) -> bool:
        """Whether the problem's starts are the subjects' own, and so a sample."""
        first_states = columns.take(self.data.observations, self.data.timesteps == 0)
        return columns.same_value(first_states, self.problem.starts)

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        """The least and the most reward seen. If all are one number, 0 is taken to be possible too, or beside 0, 1."""
        low, high = float(self.data.rewards.min()), float(self.data.rewards.max())
        if low < high:
            return low, high
        return (min(low, 0), max(high, 0)) if low else (0, 1)

    @cached_property
    def has_few_rewards(self) -> bool:
        """Whether the rewards take a few values, as yes and no or the points of a scale do."""
        rewards = self.data.rewards
        most = min(_FEW_VALUES, max(2, len(rewards) // _ROWS_A_VALUE))
        return all(len(np.unique(some)) <= most for some in (rewards[:_PEEKED], rewards))

    @cached_property
    def return_range(self) -> tuple[float, float]:
        """The least and the most that a return can be, where rewards take a few values; otherwise infinite."""
        rewards, problem = self.data.rewards, self.problem
        if not self.has_few_rewards:
            return -np.inf, np.inf
        on_the_way = rewards[~self.data.terminations] if np.ptp(rewards) else np.array(self.reward_range)
        weights = problem.discount ** np.arange(problem.horizon)
        before = weights.cumsum() - weights
        ends = []
        for extreme, last in zip((np.min, np.max), self.reward_range, strict=True):
            each = extreme(on_the_way) if on_the_way.size else 0
            returns = before * each + weights * last  # by the step at which the episode ends
            ends.append(float(extreme(returns) if self.data.terminations.any() else returns[-1]))
        return ends[0], ends[1]


def _has_few_long_episodes(data: Transitions, problem: Problem) -> bool:
    steps = data.timesteps
    few = steps.min() == 0 and np.count_nonzero(steps == 0) < _FEW_SUBJECTS
    return bool(few and steps.max() + 1 >= 3 * problem.horizon and not stage_matters(data, problem))
