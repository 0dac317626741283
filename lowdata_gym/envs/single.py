"""Any simulator as a Gymnasium environment."""

import math
import weakref
from typing import Any

import gymnasium as gym

from lowdata_gym.core import Array, columns
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.wrappers import transparent
from lowdata_gym.envs.hosting import METADATA, first_states, hosted, own_limit, picture
from lowdata_gym.envs.registration import being_made


@transparent
class SystemEnv(gym.Env[Any, Any]):
    """A simulator that remembers its state. `reset(options={"state": ...})` starts elsewhere in the region.

    Attributes:
        system: The simulator.
        state: Its whole state, hidden parts included.
        horizon: The step at which it truncates, or None where that is left to a `TimeLimit`.
        discount: The problem's, for a vector environment to ask its workers.
    """

    metadata = METADATA

    def __init__(self, system: Any, render_mode: str | None = None, **arguments: Any) -> None:
        self.simulation = hosted(system, render_mode, arguments)
        self.system = self.simulation.simulator
        self.observation_space = self.system.problem.observation_space
        self.action_space = self.system.problem.action_space
        self.horizon = own_limit(system, self.simulation, arguments)
        self.discount = self.system.problem.discount
        self.render_mode = render_mode
        if not hasattr(self.system, "draw"):
            self.metadata = {"render_modes": []}
        self._steps_singly = getattr(self.system, "steps_singly", False)
        self._hides = hasattr(self.system, "observe")
        self._begin(None)
        being_made.env = weakref.ref(self)

    def _begin(self, options: dict[str, Any] | None) -> Any:
        states = first_states(self.simulation, options, self.np_random, 1)
        self._start = self.state = columns.take(states, 0)
        self._steps_left = self.horizon or math.inf
        self._shown: list[tuple[Any, Any, float]] = []
        return columns.take(self.simulation.shown(states), 0)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        being_made.env = None
        return self._begin(options), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = as_actions(self.action_space, action)
        if self._steps_singly:
            disturbance = self.simulation.disturbances(self.np_random, ())
            self.state, reward, terminated = self.system.step(self.state, action, disturbance)
            observation = (self.system.observe(self.state) if self._hides else self.state).copy()
        else:
            observation, reward, terminated = self._step_as_a_batch(action)
        self._steps_left -= 1
        if self.render_mode:
            self._shown.append((action, self.state, float(reward)))
        return observation, float(reward), bool(terminated), self._steps_left <= 0, {}

    def _step_as_a_batch(self, action: Any) -> tuple[Any, Any, Any]:
        simulation, actions = self.simulation, columns.stack(self.action_space, [action])
        disturbances = simulation.disturbances(self.np_random, (1,))
        states, rewards, terminations = simulation.step(columns.batch_of_one(self.state), actions, disturbances)
        self.state = columns.take(states, 0)
        return columns.take(simulation.shown(states), 0), rewards[0], terminations

    def render(self) -> Array | None:
        return picture(self.system, self._start, self._shown) if self.render_mode else None
