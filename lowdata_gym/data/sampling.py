"""Isolated transitions, taken where we choose."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lowdata_gym.core import (
    Array,
    Column,
    LowDataError,
    Problem,
    Simulation,
    Space,
    Transitions,
    columns,
    counting_number,
)
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.distributions import finite_range
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.seeds import streams
from lowdata_gym.core.wrappers import Env, simulation_of
from lowdata_gym.data.provenance import provenance

DESIGNS = ("uniform", "grid", "sobol")
MOST_ROWS = 100_000_000
_MOST_CHOICES = 2**50  # a float64 between 0 and 1 can pick among so many


def sample(env: Env, n: int, design: str = "uniform", seed: int | None = None) -> Transitions:
    """`n` isolated transitions, spread over the states and actions of a LowData environment or one of `make_env`.

    Args:
        env: The environment. It is neither stepped nor reset.
        n: The number of rows.
        design: "uniform" draws independently. "sobol" is a scrambled low-discrepancy sequence. "grid" has
            equally many points on each continuous axis, edges included, with every discrete state and action.
        seed: Fixes the points and the noise.

    Examples:
        >>> ld.sample(gym.make("LowData/SinSystem-v0"), 9, "grid").actions[:3, 0]
        array([-1.,  0.,  1.])
    """
    simulation = _simulation(env)
    if design not in DESIGNS:
        raise unknown_name("design", design, DESIGNS)
    if (state_space := simulation.region or simulation.state_space) is None:
        raise LowDataError("The simulator hides a part of its state; give it a `state_space`, or use ld.record.")
    both = spaces.Tuple([state_space, simulation.problem.action_space])
    states, actions = _spread(both, counting_number("n", n, MOST_ROWS), design, streams(seed).design)
    return _measure(env, states, actions, seed, design)


def sample_at(env: Env, states: ArrayLike, actions: ArrayLike, seed: int | None = None) -> Transitions:
    """One isolated transition of a LowData environment for each state and action.

    Args:
        env: The environment. It is neither stepped nor reset.
        states: The states, stacked along a first axis.
        actions: An action for each.
        seed: Fixes the noise.

    Examples:
        >>> ld.sample_at(gym.make("LowData/AdditiveToy-v0"), [[0.5]], [4]).rewards
        array([0.7])
    """
    simulation = _simulation(env)
    given = columns.as_column("states", states, simulation.state_space)
    if (count := len(columns.as_column("actions", actions, None))) != columns.length(given):
        raise LowDataError(f"There are {columns.length(given)} states and {count} actions; give one action a state.")
    chosen = as_actions(simulation.problem.action_space, actions, (count,))
    listed = given if isinstance(given, np.ndarray) else [columns.take(given, i) for i in range(count)]
    return _measure(env, simulation.chosen_states("states", listed), chosen, seed, "chosen")


def _simulation(env: Any) -> Simulation:
    simulation: Simulation | None = simulation_of(env) if hasattr(env, "unwrapped") else None
    if simulation is None:
        raise LowDataError(
            f"{env} cannot be put in a chosen state: only LowData environments, and those of ld.make_env, under "
            "passive wrappers can. Use ld.record (lowdata record) to collect its episodes."
        )
    return simulation


def _measure(env: Any, states: Column, actions: Column, seed: int | None, design: str) -> Transitions:
    simulation, batch = _simulation(env), (columns.length(states),)
    disturbances = simulation.disturbances(streams(seed).environment, batch)
    successors, rewards, stopped = simulation.step(
        columns.apply(np.copy, states), columns.apply(np.copy, actions), disturbances
    )
    terminations = np.full(batch, stopped)
    return Transitions(
        simulation.observe(states),
        actions,
        rewards,
        simulation.observe(successors),
        terminations=terminations,
        truncations=~terminations,
        metadata=provenance(env, seed=seed, design=design),
        problem=Problem.of(env),
    )


def _spread(space: Space, n: int, design: str, rng: np.random.Generator) -> Column:
    """`n` values of a space. Its discrete entries together are one choice, and each other entry is an axis."""
    parts = columns.leaf_spaces(space)
    axes = [part for part in parts if _is_continuous(part)]
    ranges = [_whole_range(part) for part in parts if not _is_continuous(part)]
    counts = [count for _, each in ranges for count in each.ravel().tolist()]
    if (choices := math.prod(counts)) > _MOST_CHOICES:
        raise LowDataError(f"There are {choices:.1e} discrete states and actions to spread over; use ld.record.")
    unit, chosen = _design(design, n, sum(math.prod(part.shape or ()) for part in axes), choices, rng)
    fractions, digits = iter(unit.T), iter(np.unravel_index(chosen, counts or [1]))

    def values(part: Any) -> Array:
        entries = fractions if _is_continuous(part) else digits
        block = np.column_stack([next(entries) for _ in range(math.prod(part.shape))]).reshape(n, *part.shape)
        if not _is_continuous(part):
            return np.asarray(_whole_range(part)[0] + block)
        return np.asarray(np.minimum(part.low + block * (part.high - part.low), part.high))

    return columns.from_leaves(space, map(values, parts))


def _is_continuous(space: Space) -> bool:
    if not isinstance(space, columns.FIXED_SHAPE) or (isinstance(space, spaces.Box) and not space.is_bounded()):
        raise LowDataError(f"No design spreads over {space}; give the problem a bounded region=, or use ld.record.")
    return isinstance(space, spaces.Box) and space.low.dtype.kind == "f"


def _whole_range(space: Space) -> tuple[Array, Array]:
    if isinstance(space, spaces.Box):
        return space.low.astype(np.int64), space.high.astype(np.int64) - space.low + 1
    return finite_range(space)


def _design(design: str, n: int, axes: int, choices: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points in the unit cube with `axes` axes, and one of `choices` discrete actions for each."""
    if design == "uniform":
        return rng.random((n, axes)), rng.integers(choices, size=n)
    if design == "sobol":
        from scipy.stats import qmc

        points = qmc.Sobol(axes + 1, rng=rng).random_base2(math.ceil(math.log2(n)))[:n]
        return points[:, :-1], (points[:, -1] * choices).astype(np.int64)
    exact = (n / choices) ** (1 / max(axes, 1))
    side = round(exact)
    if side ** max(axes, 1) * choices != n:
        sizes = sorted({max(m, 1) ** max(axes, 1) * choices for m in (math.floor(exact), math.ceil(exact))})
        shape = " × ".join("m" * max(axes, 1)) + (f" × {choices} discrete choices" if choices > 1 else "")
        raise LowDataError(f"A grid has {shape} rows, which {n} is not; use n={' or n='.join(map(str, sizes))}.")
    ticks = np.linspace(0, 1, side) if side > 1 else np.array([0.5])
    index = np.indices((side,) * max(axes, 1) + (choices,)).reshape(-1, n)
    return ticks[index[:axes]].T, index[-1]
