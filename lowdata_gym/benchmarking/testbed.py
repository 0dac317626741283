"""A task's domain: the environment that decides the truth, and what algorithms are told of it."""

import contextlib
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from lowdata_gym.benchmarking.exact import exact_value
from lowdata_gym.benchmarking.monte_carlo import monte_carlo, one_by_one, side_by_side
from lowdata_gym.core import Actor, Array, LowDataError, Policy, Problem, Transitions, columns
from lowdata_gym.core.seeds import draw_seed, streams
from lowdata_gym.core.signatures import signature_of
from lowdata_gym.core.wrappers import simulation_of, step_limit

TRUTH_SEED = 2**40
"""Above every seed that data is drawn with."""

_WIDTH = 50  # copies of a foreign environment that are stepped together
_FEWEST_EPISODES = 100
_ROUNDS_ALIKE = 10  # that show a policy with no `rng` to be as deterministic as it looks
# About a second's worth of steps: of a foreign environment, and of ours under a plain and under a batched policy.
_FOREIGN_STEPS, _PLAIN_STEPS, _BATCHED_STEPS = 100_000, 300_000, 3_000_000


@dataclass(frozen=True, eq=False)
class Testbed:
    """An environment as a task uses it.

    Attributes:
        source: A Gymnasium id or specification, an environment, or a function that makes one. Or `Transitions`, which
            give a problem and no truth.
        arguments: Those of `gym.make`, or of the function.
        stated: The keywords of `Problem.of`.
        reset_options: Those of `reset`.
        starts: How many of a foreign environment's resets are the problem's starts.
        starts_are_drawn: Whether those are only a sample, so that returns are measured from fresh resets.
    """

    source: Any
    arguments: Mapping[str, Any] = field(default_factory=dict)
    stated: Mapping[str, Any] = field(default_factory=dict)
    reset_options: Mapping[str, Any] | None = None
    starts: int = 10
    starts_are_drawn: bool = False

    def make(self) -> gym.Env[Any, Any]:
        """A fresh environment, with the stated horizon."""
        env, horizon = self._made(), self.stated.get("horizon")
        if horizon is not None:
            if horizon > (step_limit(env) or horizon):
                env = self._lengthened(env, horizon)
            env = gym.wrappers.TimeLimit(env, horizon)
        return _ResetWith(env, self.reset_options) if self.reset_options else env

    def _made(self, **more: Any) -> Any:
        source, arguments = self.source, {**self.arguments, **more}
        if isinstance(source, gym.Env):
            return copy.deepcopy(source)
        try:
            env = source(**arguments) if callable(source) else gym.make(source, **arguments)
        except (gym.error.Error, TypeError) as error:
            raise LowDataError(f"The task's environment could not be made: {error}") from None
        if not isinstance(env, gym.Env):
            raise LowDataError(f"A task needs a single Gymnasium environment, not {env!r}.")
        return env

    def _lengthened(self, env: Any, horizon: int) -> Any:
        """The environment, made again with a limit beyond its default."""
        if isinstance(self.source, str | EnvSpec) and not self.arguments.keys() & {"horizon", "max_episode_steps"}:
            simulation = simulation_of(env)
            takes_horizon = simulation and "horizon" in signature_of(type(simulation.simulator)).parameters
            env.close()
            env = self._made(horizon=horizon) if takes_horizon else self._made(max_episode_steps=horizon)
        if (limit := step_limit(env) or horizon) < horizon:
            raise LowDataError(f"horizon is {horizon}, and the environment stops at {limit} steps; make it longer.")
        return env

    @cached_property
    def problem(self) -> Problem:
        """What algorithms are told. A foreign environment's starts are those of fixed seeds."""
        if isinstance(self.source, Transitions):
            return Problem.of(self.source, **self.stated)
        with contextlib.closing(self.make()) as env:
            problem = Problem.of(env, **self.stated)
            if simulation_of(env) is None:
                if self.stated.get("start") is not None:
                    raise LowDataError(f"{env} cannot be put in a chosen state; leave out start=.")
                states = [copy.deepcopy(env.reset(seed=TRUTH_SEED + i)[0]) for i in range(self.starts)]
                starts = columns.stack(problem.observation_space, states)
                problem = replace(problem, known_starts=starts, starts_are_drawn=self.starts_are_drawn)
        if problem.known_horizon is None:
            raise LowDataError("The environment has no time limit; give the task a horizon=.")
        return problem

    @property
    def _turns(self) -> int:
        """The number of starts that episodes take in turn."""
        return 1 if self.problem.starts_are_drawn else columns.length(self.problem.starts)

    def value(self, policy: Policy, episodes: int, seed: int) -> float:
        """A learnt policy's mean return over episodes that are the seed's own; exact where that is to be had.

        A plain function may keep a memory, so it plays one episode at a time.
        """
        actor = Actor.of(policy, self.problem)
        may_remember = not actor.batched and actor.open_loop is None
        if not may_remember and (exact := self._exact(policy)) is not None:
            return exact
        return float(self.returns(policy, episodes, TRUTH_SEED + 1 + seed, may_remember).mean())

    def measured(self, policy: Policy | None, effort: float = 1) -> tuple[float, float]:
        """A policy's expected return, and its standard error."""
        if (exact := self._exact(policy)) is not None:
            return exact, 0.0
        returns = self.settled_returns(policy, effort)
        return float(returns.mean()), float(np.sqrt((returns - returns[0]).var(axis=0, ddof=1).mean() / returns.size))

    def _exact(self, policy: Policy | None) -> float | None:
        if self.stated.get("start") is not None:
            return None
        with contextlib.closing(self.make()) as env, contextlib.suppress(LowDataError):  # a real fault shows again
            return exact_value(env, policy, discount=self.problem.discount)
        return None

    def settled_returns(self, policy: Policy | None, effort: float = 1) -> Array:
        """`returns` for a reference: a few if nothing is random, and otherwise about `effort` seconds' worth."""
        actor = Actor.of(policy, self.problem)
        if self.problem.deterministic and not actor.stochastic:
            first = self.returns(policy, _ROUNDS_ALIKE * self._turns)
            if (first == first[0]).all():
                return first
        with contextlib.closing(self.make()) as env:
            is_ours = simulation_of(env) is not None
        steps = _FOREIGN_STEPS if not is_ours else _BATCHED_STEPS if policy is None or actor.batched else _PLAIN_STEPS
        episodes = effort * max(steps / self.problem.horizon, _FEWEST_EPISODES)
        return self.returns(policy, max(int(episodes), 2 * self._turns))

    def returns(
        self, policy: Policy | None, episodes: int, seed: int = TRUTH_SEED, may_remember: bool = False
    ) -> Array:
        """True returns, with a column for each of the problem's starts, or one if they are drawn."""
        problem, turns, random = self.problem, self._turns, streams(seed)
        episodes = -(-episodes // turns) * turns
        actor = Actor.of(policy, problem, random.policy)
        with contextlib.ExitStack() as stack:
            env = stack.enter_context(contextlib.closing(self.make()))
            is_ours = simulation_of(env) is not None
            is_chosen = turns > 1 or self.stated.get("start") is not None

            def reset(env: Any, episode: int) -> Any:
                noise = draw_seed(random.environment)
                if is_ours:
                    options = {"state": columns.take(problem.starts, episode % turns)} if is_chosen else None
                    return env.reset(seed=noise, options=options)[0]
                if problem.starts_are_drawn:
                    return env.reset(seed=noise)[0]
                state = env.reset(seed=TRUTH_SEED + episode % turns)[0]
                env.unwrapped.np_random = np.random.default_rng(noise)
                return state

            if is_ours and not may_remember:
                start = problem.starts if is_chosen else None
                found = monte_carlo(env, policy, episodes, seed, discount=problem.discount, start=start).returns
            elif actor.batched and isinstance(self.source, str | EnvSpec):  # a function might give one object twice
                more = [stack.enter_context(contextlib.closing(self.make())) for _ in range(min(episodes, _WIDTH) - 1)]
                found = side_by_side([env, *more], problem, actor, episodes, reset)
            else:
                found = one_by_one(env, problem, actor, episodes, lambda episode: reset(env, episode))
        return np.reshape(found, (-1, turns))  # type: ignore[arg-type]


class _ResetWith(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], options: Mapping[str, Any]) -> None:
        super().__init__(env)
        self._options = options

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=dict(self._options))
