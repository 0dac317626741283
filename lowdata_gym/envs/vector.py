"""Any simulator as a native Gymnasium vector environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from lowdata_gym.core import Array, columns, counting_number
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.wrappers import transparent
from lowdata_gym.envs.hosting import METADATA, first_states, hosted, own_limit, picture
from lowdata_gym.envs.registration import DefaultLimit

_ENDLESS = 2**62

# Gymnasium 1.0 has only this mode, and no name for it.
_NEXT_STEP = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP} if hasattr(gym.vector, "AutoresetMode") else {}


@transparent
class SystemVectorEnv(gym.vector.VectorEnv):
    """Many copies of a simulator, stepped as arrays. A copy that ends is reset by the following step."""

    metadata = METADATA | _NEXT_STEP

    def __init__(
        self,
        system: Any,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> None:
        self.simulation = hosted(system, render_mode, arguments)
        self.system = self.simulation.simulator
        problem = self.system.problem
        self.num_envs, self.render_mode = counting_number("num_envs", num_envs), render_mode
        self.horizon = problem.known_horizon
        if max_episode_steps and not isinstance(max_episode_steps, DefaultLimit):
            asked = counting_number("max_episode_steps", max_episode_steps)
            self.horizon = min(asked, own_limit(system, self.simulation, arguments) or asked)
        self._limit = self.horizon or _ENDLESS
        self.single_observation_space = problem.observation_space
        self.single_action_space = problem.action_space
        self.observation_space = batch_space(problem.observation_space, num_envs)
        self.action_space = batch_space(problem.action_space, num_envs)
        self._begin(None)

    def _begin(self, options: dict[str, Any] | None) -> None:
        self.states = first_states(self.simulation, options, self.np_random, self.num_envs)
        self._clock = 0
        self._first_deadline = self._limit
        self._deadlines = np.full(self.num_envs, self._limit)
        self._ended, self._any_ended = np.zeros(self.num_envs, bool), False
        drawn = range(self.num_envs if self.render_mode else 0)
        self._episodes: list[tuple[Any, list[Any]]] = [(self._state_of(i), []) for i in drawn]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._begin(options)
        return self.simulation.shown(self.states), {}

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        batch, simulation = (self.num_envs,), self.simulation
        actions = as_actions(self.single_action_space, actions, batch)
        disturbances = simulation.disturbances(self.np_random, batch)
        self.states, rewards, stopped = simulation.step(self.states, actions, disturbances)
        terminations = np.zeros(batch, bool) if stopped is False else np.asarray(stopped)
        self._clock += 1
        if self._any_ended:
            members = self._ended.nonzero()[0]
            rewards, terminations = rewards.copy(), terminations.copy()
            rewards[members], terminations[members] = 0.0, False
            self._restart(members)
        if self._clock >= self._first_deadline:  # a restart only puts a deadline off
            self._first_deadline = self._deadlines.min()
        due = self._clock >= self._first_deadline
        truncations = self._deadlines <= self._clock if due else np.zeros(batch, bool)
        if due or stopped is not False:
            self._ended = terminations | truncations
        self._any_ended = due or (stopped is not False and bool(self._ended.any()))
        for i, (_, steps) in enumerate(self._episodes):
            steps.append((np.copy(actions[i]), self._state_of(i), float(rewards[i])))
            if self._deadlines[i] == self._clock + self._limit:
                self._episodes[i] = self._state_of(i), []
        return simulation.shown(self.states), rewards, terminations, truncations, {}

    def _restart(self, members: Array) -> None:
        starts = self.simulation.starts(self.np_random, len(members))
        if len(members) == self.num_envs:
            self.states = starts
        elif self.simulation.is_trusted and self.states.dtype == starts.dtype:  # its step gave a new array
            self.states[members] = starts
        else:
            self.states = columns.put(self.states, members, starts)
        self._deadlines[members] = self._clock + self._limit

    def _state_of(self, member: int) -> Any:
        return columns.apply(np.copy, columns.take(self.states, member))

    def render(self) -> tuple[Array, ...] | None:
        return tuple(picture(self.system, *episode) for episode in self._episodes) if self.render_mode else None
