"""Any system as a Gymnasium environment."""

from typing import Any

import gymnasium as gym

from lowdata_gym.core import Array
from lowdata_gym.core.actions import as_actions
from lowdata_gym.envs.hosting import METADATA, first_states, make_system, picture


class SystemEnv(gym.Env[Any, Any]):
    """A system that remembers its state. `reset(options={"state": ...})` starts elsewhere in the region."""

    metadata = METADATA
    transparent = True

    def __init__(self, system: str, render_mode: str | None = None, **arguments: Any) -> None:
        self.system = make_system(system, render_mode, arguments)
        problem = self.system.problem
        self.observation_space, self.action_space = problem.observation_space, problem.action_space
        self.horizon, self.render_mode = problem.horizon, render_mode
        self._begin(None)

    def _begin(self, options: dict[str, Any] | None) -> None:
        self._start = self.state = first_states(self.system.problem, options, 1)[0]
        self._time = 0
        self._shown: list[tuple[Any, Any, float]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._begin(options)
        return self.state.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = as_actions(self.action_space, action)
        disturbance = self.system.disturbances(self.np_random, ())
        self.state, reward, terminated = self.system.step(self.state, action, disturbance)
        self._time += 1
        if self.render_mode:
            self._shown.append((action, self.state, float(reward)))
        return self.state.copy(), float(reward), bool(terminated), self._time >= self.horizon, {}

    def render(self) -> Array | None:
        return picture(self.system, self._start, self._shown) if self.render_mode else None
