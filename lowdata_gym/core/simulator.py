"""What a simulator provides, be it a true system or a fitted model, and the one loop that runs a policy in it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import columns
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.problem import Problem, as_states

Step = tuple[Column, Array, Array | bool]
"""Next states, rewards and terminations; a simulator that never terminates gives False."""

STATED_STARTS = 1000
"""The draws that stand for a simulator's random start in its problem."""


class Simulator(Protocol):
    """Dynamics with no state of their own, on states and actions stacked along a first axis.

    Only `problem` and `step` are needed. A simulator may also have:

    - `disturbances(rng, batch)`: all the randomness of one step, for a batch of that shape. Without it, `step` gets
      None.
    - `starts(rng, count)`: first states. Without it, they are drawn from `problem.starts`.
    - `observe(states)`: the part of the states that is seen, in `problem.observation_space`. With `state_space`, it
      can still be put in a chosen state.
    - `draw(axes, trail)`: a picture of an episode, on Matplotlib axes.
    - `steps_singly = True`: a promise that `step`, `disturbances` and `observe` also take one state with no first
      axis, which is faster. The state must then be one array, and so must what is seen of it.

    Examples:
        >>> class Ladder:
        ...     problem = ld.Problem(gym.spaces.Discrete(4), gym.spaces.Discrete(2), known_starts=0, known_horizon=5)
        ...
        ...     def step(self, states, actions, disturbances):
        ...         reached = states + actions
        ...         return reached, reached, reached == 3  # next states, rewards, terminations
        >>> ld.monte_carlo(ld.make_env(Ladder()), lambda state: 1).value
        6.0
    """

    problem: Problem

    def step(self, states: Column, actions: Column, disturbances: Any) -> Step:
        """The outcome, as new arrays, of valid states and actions."""


class Trail(NamedTuple):
    """An episode so far: t + 1 states, and t actions and rewards."""

    states: Column
    actions: Array
    rewards: Array


class Stage(NamedTuple):
    """Step t of the trajectories that are still `running`, which numbers them."""

    t: int
    running: Array
    observations: Column
    actions: Column
    rewards: Array
    next_states: Column


class Simulation:
    """A simulator, with what it leaves out filled in and its answers checked.

    Attributes:
        state_space: The space of whole states; None if they have a hidden part and no stated space.
        region: The part of it that data is drawn from, if that is stated.
        draws_starts: Whether the simulator has `starts`.
        is_trusted: Whether it `steps_singly`, and so is not checked at every step.
    """

    def __init__(self, simulator: Any) -> None:
        stated = getattr(simulator, "problem", None)
        if isinstance(simulator, type) or not isinstance(stated, Problem) or not hasattr(simulator, "step"):
            raise LowDataError(
                f"A simulator is an object with an ld.Problem as `problem`, and `step(states, actions, disturbances)`; "
                f"{simulator!r} is not."
            )
        self.simulator = simulator
        self.draws_starts, self._hides = hasattr(simulator, "starts"), hasattr(simulator, "observe")
        if not self.draws_starts and (self._hides or stated.known_starts is None):
            raise LowDataError("The simulator must say where episodes begin; give it `starts(rng, count)`.")
        self._space = stated.observation_space
        self.state_space: Space | None = getattr(simulator, "state_space", None) if self._hides else self._space
        self.is_trusted = getattr(simulator, "steps_singly", False)  # whoever wants that speed has tested the rest
        self.region = None if self._hides else stated.region
        self.disturbances = getattr(simulator, "disturbances", _no_disturbances)

    @cached_property
    def problem(self) -> Problem:
        """The simulator's problem. Where that leaves a random start open, a fixed sample stands for it."""
        problem: Problem = self.simulator.problem
        if problem.known_starts is not None:
            return problem
        seen = self.observe(self.starts(np.random.default_rng(0), STATED_STARTS))
        if columns.equal_rows(seen, columns.take(seen, np.zeros(STATED_STARTS, int))).all():
            return replace(problem, known_starts=columns.take(seen, slice(1)))
        return replace(problem, known_starts=seen, starts_are_drawn=True)

    def starts(self, rng: np.random.Generator, count: int) -> Column:
        """Whole first states, as new arrays."""
        if self.draws_starts:
            return self._states("starts", self.simulator.starts(rng, count), count)
        stated = self.simulator.problem.starts
        choices = columns.length(stated)
        return columns.take(stated, rng.integers(choices, size=count) if choices > 1 else np.zeros(count, int))

    def observe(self, states: Column) -> Column:
        """What is seen of whole states."""
        if not self._hides:
            return states
        return _one_a_state("observe", self.simulator.observe(states), self._space, columns.length(states))

    def shown(self, states: Column) -> Column:
        """What is seen of whole states, as an environment gives it: a copy, in the dtype of its space."""
        return columns.as_declared(self._space, self.observe(states))

    def step(self, states: Column, actions: Column, disturbances: Any) -> Step:
        """The simulator's step, with one reward for each state, and one termination or False."""
        count, answer = columns.length(states), self.simulator.step(states, actions, disturbances)
        if not isinstance(answer, tuple) or len(answer) != 3:
            raise LowDataError("The simulator's step must return (next states, rewards, terminations).")
        reached, rewards, ended = answer
        if isinstance(disturbances, float) and count > 1:
            raise LowDataError("The simulator's disturbances gave one number; draw one a state, as rng.random(batch).")
        rewards = _one_number_a_state("rewards", rewards, count).astype(np.float64, copy=False)
        if not self.is_trusted and not np.isfinite(rewards).all():
            raise LowDataError("The simulator's step gave a reward that is NaN or infinite.")
        if ended is not False:
            ended = _one_number_a_state("terminations", ended, count)
            if ended.dtype != bool and ((ended != 0) & (ended != 1)).any():
                raise LowDataError("The simulator's step must return (next states, rewards, true or false).")
            ended = ended.astype(bool, copy=False)
        return self._states("step", reached, count), rewards, ended

    def _states(self, method: str, states: Any, count: int) -> Column:
        column, space = _one_a_state(method, states, self.state_space, count), self.state_space
        if not self.is_trusted and isinstance(space, columns.FINITE):
            return as_states(f"A state from the simulator's {method}", space, column)
        return column

    def chosen_states(self, name: str, given: Any) -> Column:
        """A user's state, or list of them, as a column, if the simulator can be in them."""
        space = self.state_space
        if space is None:
            raise LowDataError("The simulator hides a part of its state; to choose one, give it a `state_space`.")
        states = as_states(name, space, given)
        if not isinstance(space, spaces.Box):
            return states
        if (outside := ((states < space.low) | (states > space.high)).reshape(len(states), -1).any(axis=1)).any():
            raise LowDataError(f"State {states[outside][0]} is outside the observation space {space}.")
        return states.astype(np.float64 if space.low.dtype.kind == "f" else space.dtype)

    def rollout(
        self, actor: Callable[[int, Column], Column], states: Column, horizon: int, rng: np.random.Generator
    ) -> Iterator[Stage]:
        """Run a policy from each of some whole states, all at once, until they terminate or reach the horizon."""
        running = np.arange(columns.length(states))
        for t in range(horizon):
            observations = self.observe(states)
            actions = actor(t, observations)
            states, rewards, ended = self.step(states, actions, self.disturbances(rng, running.shape))
            yield Stage(t, running, observations, actions, rewards, states)
            if np.any(ended):
                going_on = np.logical_not(ended)
                states, running = columns.take(states, going_on), running[going_on]
                if not running.size:
                    return


def _no_disturbances(rng: np.random.Generator, batch: tuple[int, ...]) -> None:
    return None


def _one_a_state(method: str, values: Any, space: Space | None, count: int) -> Column:
    if type(values) is np.ndarray and space is not None and values.shape == (count, *(space.shape or ())):
        column = values
    elif space is None:
        column = columns.apply(np.asarray, values)
    else:
        column = columns.as_column(f"The values from the simulator's {method}", values, space)
    for array in columns.leaves(column):
        if array.shape[:1] != (count,):
            raise LowDataError(f"The simulator's {method} gave shape {array.shape} for {count} states; give one each.")
    return column


def _one_number_a_state(name: str, values: Any, count: int) -> Array:
    if type(values) in (bool, int, float):  # NumPy's scalars come of a sum over the states
        return np.full(count, values)
    array = np.asarray(values)
    if array.size != count:
        raise LowDataError(f"The simulator's step gave {name} of shape {array.shape} for {count} states.")
    return array.reshape(count)
