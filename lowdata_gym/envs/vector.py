"""Any system as a native Gymnasium vector environment."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from lowdata_gym.core import Array, counting_number
from lowdata_gym.core.actions import as_actions
from lowdata_gym.envs.hosting import METADATA, first_states, make_system, picture

# Gymnasium 1.0 has only this mode, and no name for it.
_NEXT_STEP = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP} if hasattr(gym.vector, "AutoresetMode") else {}


class SystemVectorEnv(gym.vector.VectorEnv):
    """Many copies of a system, stepped as arrays. A copy that ends is reset by the following step."""

    metadata = METADATA | _NEXT_STEP
    transparent = True

    def __init__(
        self,
        system: str,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> None:
        self.system = make_system(system, render_mode, arguments)
        problem = self.system.problem
        self.num_envs, self.render_mode = counting_number("num_envs", num_envs), render_mode
        self.horizon = min(problem.horizon, max_episode_steps or problem.horizon)
        self.single_observation_space = problem.observation_space
        self.single_action_space = problem.action_space
        self.observation_space = batch_space(problem.observation_space, num_envs)
        self.action_space = batch_space(problem.action_space, num_envs)
        self._begin(None)

    def _begin(self, options: dict[str, Any] | None) -> None:
        self.states = first_states(self.system.problem, options, self.num_envs)
        self._starts = self.states.copy()
        self._clock, self._first_deadline, self._deadlines = (0, self.horizon, np.full(self.num_envs, self.horizon))
        self._ended, self._any_ended = np.zeros(self.num_envs, bool), False
        self._shown: list[list[tuple[Any, Any, float]]] = [[] for _ in self._ended] if self.render_mode else []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._begin(options)
        return self.states.copy(), {}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        batch, restarting = (self.num_envs,), self._ended
        actions = as_actions(self.single_action_space, actions, batch)
        disturbances = self.system.disturbances(self.np_random, batch)
        self.states, rewards, stopped = self.system.step(self.states, actions, disturbances)
        terminations = np.zeros(batch, bool) if stopped is False else np.asarray(stopped)
        self._clock += 1
        if self._any_ended:
            some = slice(None) if restarting.all() else np.flatnonzero(restarting)
            self.states[some] = self._starts[some] = self.system.problem.start
            rewards[some] = terminations[some] = 0
            self._deadlines[some] = self._clock + self.horizon
            self._first_deadline = self._deadlines.min()
        due = self._clock >= self._first_deadline
        truncations = self._deadlines <= self._clock if due else np.zeros(batch, bool)
        if due or stopped is not False:
            self._ended = terminations | truncations
        self._any_ended = due or (stopped is not False and bool(self._ended.any()))
        for i, shown in enumerate(self._shown):
            shown.append((actions[i].copy(), self.states[i], float(rewards[i])))
            if self._deadlines[i] == self._clock + self.horizon:
                shown.clear()
        return self.states.copy(), rewards, terminations, truncations, {}

    def render(self) -> tuple[Array, ...] | None:
        if not self.render_mode:
            return None
        return tuple(picture(self.system, *episode) for episode in zip(self._starts, self._shown, strict=True))
