"""Where a task's data and truth come from: an environment, a dataset, or both."""

import contextlib
import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from lowdata_gym.benchmarking.monte_carlo import monte_carlo, one_by_one
from lowdata_gym.core import Actor, Array, LowDataError, Policy, Problem, Transitions, columns
from lowdata_gym.core.seeds import draw_seed, streams
from lowdata_gym.core.wrappers import simulation_of

TRUTH_SEED = 2**31
"""Above every seed that data is drawn with."""


class Source:
    """The part that evaluation and control tasks share. The tasks document the arguments."""

    def __init__(
        self,
        env_id: Any,
        behaviour: Policy | None,
        data: Any = None,
        design: str | None = None,
        arguments: Mapping[str, Any] | None = None,
        reset_options: Mapping[str, Any] | None = None,
        starts: int = 10,
        **stated: Any,
    ) -> None:
        if env_id is None and data is None:
            raise LowDataError("A task needs an environment, or data=.")
        self._maker, self._arguments, self._reset_options = env_id, dict(arguments or {}), reset_options
        self._behaviour, self._data, self._design, self._starts, self._stated = (
            behaviour,
            data,
            design,
            starts,
            stated,
        )
        self.has_truth = env_id is not None
        if isinstance(env_id, str) and env_id in gym.registry:
            self._maker = gym.registry[env_id]  # workers do not know the ids that were registered here

    def environment(self) -> gym.Env[Any, Any]:
        """A fresh environment, cut at the stated horizon."""
        maker = self._maker
        try:
            if isinstance(maker, gym.Env):
                env = copy.deepcopy(maker)
            else:
                env = maker(**self._arguments) if callable(maker) else gym.make(maker, **self._arguments)
        except gym.error.Error as error:
            raise LowDataError(str(error)) from None
        if self._stated.get("horizon") is not None:
            env = gym.wrappers.TimeLimit(env, self._stated["horizon"])
        return _ResetWith(env, self._reset_options) if self._reset_options else env

    @cached_property
    def pool(self) -> Transitions | None:
        """The dataset that samples are drawn from, if there is one."""
        from lowdata_gym.data.files import load

        return self._data if isinstance(self._data, Transitions | None) else load(self._data)

    @cached_property
    def problem(self) -> Problem:
        """What algorithms are told. A foreign environment's starts are those of a few fixed seeds."""
        if not self.has_truth:
            assert self.pool is not None
            return Problem.of(self.pool, **self._stated)
        with contextlib.closing(self.environment()) as env:
            problem = Problem.of(env, **self._stated | {"horizon": None})
            if simulation_of(env) is None:
                if self._stated.get("start") is not None:
                    raise LowDataError(f"{env} cannot be put in a chosen state; leave out start=.")
                states = [copy.deepcopy(env.reset(seed=TRUTH_SEED + i)[0]) for i in range(self._starts)]
                problem = Problem(**vars(problem) | {"known_starts": columns.stack(problem.observation_space, states)})
        if problem.known_horizon is None:
            raise LowDataError("The environment has no time limit; give the task a horizon=.")
        return problem

    def require(self, size: int) -> None:
        """Refuse a size that the dataset cannot give."""
        if self.pool is not None and size > len(self.pool):
            raise LowDataError(f"A size of {size:,} was asked for, and the dataset has {len(self.pool):,} rows.")

    def data(self, size: int, seed: int) -> Transitions:
        """A sample that says nothing of the environment or of the answer."""
        from lowdata_gym.data.recording.record import record
        from lowdata_gym.data.sampling import sample

        if self.pool is not None:
            return _episodes_of(self.pool, size, seed).replace(metadata={}, problem=self.problem)
        with contextlib.closing(self.environment()) as env:
            design = self._design or ("uniform" if self._behaviour is None and simulation_of(env) else "episodes")
            data = record(env, size, self._behaviour, seed) if design == "episodes" else sample(env, size, design, seed)
        return data.replace(metadata={}, infos={}, problem=self.problem)

    def returns(self, policy: Policy | None, episodes: int) -> Array:
        """True returns from the problem's starts, with a column for each start."""
        problem, count = self.problem, columns.length(self.problem.starts)
        with contextlib.closing(self.environment()) as env:
            if simulation_of(env) is not None:
                start, count = (None, 1) if problem.starts_are_drawn else (problem.starts, count)
                episodes = -(-episodes // count) * count
                found = monte_carlo(env, policy, episodes, TRUTH_SEED, discount=problem.discount, start=start)
                return np.reshape(found.returns, (-1, count))  # type: ignore[arg-type]
            random = streams(TRUTH_SEED)
            actor = Actor.of(policy, problem, random.policy)

            def reset(episode: int) -> Any:
                state = env.reset(seed=TRUTH_SEED + episode % count)[0]
                env.unwrapped.np_random = np.random.default_rng(
                    draw_seed(random.environment)
                )  # same start, fresh noise
                return state

            return one_by_one(env, problem, actor, -(-episodes // count) * count, reset).reshape(-1, count)

    def settled_returns(self, policy: Policy | None) -> Array:
        """`returns` for a reference: a few if they repeat, and otherwise about a second's worth."""
        first = self.returns(policy, 10 * columns.length(self.problem.starts))
        if (first == first[0]).all():
            return first
        native = simulation_of(self.environment()) is not None
        batched = policy is None or Actor.of(policy, self.problem).batched
        steps = 100_000 if not native else 3_000_000 if batched else 300_000
        return self.returns(policy, max(steps // self.problem.horizon, 400))


def mean_and_error(returns: Array) -> tuple[float, float]:
    """The mean of returns with a column for each start, and its standard error."""
    return float(returns.mean()), float(np.sqrt((returns - returns[0]).var(axis=0, ddof=1).mean() / returns.size))


def _episodes_of(pool: Transitions, size: int, seed: int) -> Transitions:
    """Whole episodes in a random order, cut at `size` rows."""
    episode = np.cumsum(np.append(0, (pool.terminations | pool.truncations)[:-1]))
    turn = streams(seed).design.permutation(episode[-1] + 1)
    return pool[np.argsort(turn[episode], kind="stable")[:size]]


class _ResetWith(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], options: Mapping[str, Any]) -> None:
        super().__init__(env)
        self._options = options

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=dict(self._options))
