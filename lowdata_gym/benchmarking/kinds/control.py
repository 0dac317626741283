"""Learn a policy, which is then run on the environment."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lowdata_gym.benchmarking.task import Call, Outcome, Reference, Task, Trial
from lowdata_gym.benchmarking.testbed import TRUTH_SEED, Testbed
from lowdata_gym.core import LowDataError, Policy, Space, batched, columns
from lowdata_gym.core.distributions import finite_range

_MOST_CONSTANTS = 64
_LEVELS = (9, 5, 3)  # on each axis of a Box: the most that there is room for. Odd, so that the centre is one.
_SCREENING_EFFORT, _FINALISTS, _FINAL_EFFORT = 0.02, 2, 0.3
_CLEARLY = 3  # standard errors by which the best must pass the floor, to make a scale


@dataclass(frozen=True, eq=False)
class Control:
    """A learner is `f(data, problem, rng)`. Its score is 0 at the floor and 1 at the best known return.

    The floor is the best of random and constant actions. With nothing known to be better, the score is the return.

    Attributes:
        episodes: Those that a learnt policy is scored on.
        best: The best known return. By default, the environment's reward threshold where its own time limit applies.
        floor: The floor and its standard error, if they need not be measured.
    """

    episodes: int
    best: float | None = None
    floor: tuple[float, float] | None = None
    name = "control"
    role = "learner"

    def reference(self, task: Task) -> Reference:
        assert task.recipe is not None
        best, behaviour = _threshold(task.domain) if self.best is None else self.best, task.recipe.earned(task.domain)
        if best is not None:
            floor, error = self.floor or self._measured_floor(task.domain)
            if best - floor > _CLEARLY * error + 1e-9 * abs(best):
                return Reference("normalised", best, error, floor, behaviour)
        return Reference("return", math.nan, behaviour=behaviour)

    def _measured_floor(self, domain: Testbed) -> tuple[float, float]:
        random = domain.measured(None, _FINAL_EFFORT)
        if self.best is not None and not self.best > random[0]:
            raise LowDataError(f"Random actions earn {random[0]:.6g}, and best= is {self.best:.6g}; give a higher one.")
        return max(random, best_constant(domain))

    def attempt(self, task: Task, trial: Trial, algorithm: Call, rng: np.random.Generator) -> Outcome:
        policy = algorithm(trial.data, task.problem, rng=rng)
        if policy is None:
            raise LowDataError("A learner must return a policy, and this one returned None.")
        return Outcome(task.domain.value(policy, self.episodes, trial.seed))


def best_constant(domain: Testbed, effort: float = 1) -> tuple[float, float]:
    """The return of the best constant action, and its standard error. All are tried briefly, and the best at length."""
    space = domain.problem.action_space
    policies = [_always(space, action) for action in _constants(space)]
    policies.sort(key=lambda policy: domain.measured(policy, effort * _SCREENING_EFFORT)[0])
    return max(domain.measured(policy, effort * _FINAL_EFFORT) for policy in policies[-_FINALISTS:])


def _always(space: Space, action: Any) -> Policy:
    one = columns.stack(space, [action])
    return batched(lambda states: columns.take(one, np.zeros(columns.length(states), int)))


def _constants(space: Space) -> list[Any]:
    """Every action, or a grid of them; or, of very many, the centre, two corners and a sample."""
    axes: list[Any] = []
    if isinstance(space, spaces.Box):
        low = np.where(space.bounded_below, space.low, np.minimum(space.high, 1) - 2).ravel()
        high = np.where(space.bounded_above.ravel(), space.high.ravel(), np.maximum(low, -1) + 2)
        levels = next((count for count in _LEVELS if count ** len(low) <= _MOST_CONSTANTS), _LEVELS[-1])
        axes = list(np.linspace(low, high, levels).T)
    elif isinstance(space, columns.FINITE):
        first, counts = np.broadcast_arrays(*finite_range(space))
        axes = [range(start, start + count) for start, count in zip(first.ravel(), counts.ravel(), strict=True)]
    if axes and math.prod(map(len, axes)) <= _MOST_CONSTANTS:
        lines: Any = itertools.product(*axes)
        sampled = []
    else:
        lines = zip(*((axis[0], axis[len(axis) // 2], axis[-1]) for axis in axes), strict=True)
        space.seed(TRUTH_SEED)
        sampled = [space.sample() for _ in range(_MOST_CONSTANTS)]
    return [np.reshape(line, space.shape or ()).astype(space.dtype) for line in lines] + sampled


def _threshold(domain: Testbed) -> float | None:
    with domain.make() as env:
        spec = env.unwrapped.spec
    registered = spec and gym.registry.get(spec.id)
    if registered and registered.max_episode_steps == domain.problem.horizon and domain.problem.discount == 1:
        return registered.reward_threshold
    return None
