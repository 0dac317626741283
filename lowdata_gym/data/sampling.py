"""Isolated transitions, taken where we choose."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lowdata_gym.core import Array, LowDataError, Problem, Transitions, columns, counting_number
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.seeds import streams
from lowdata_gym.core.wrappers import system_of
from lowdata_gym.data.provenance import provenance
from lowdata_gym.envs.hosting import valid_states

DESIGNS = ("uniform", "grid", "sobol")
MOST_ROWS = 100_000_000


def sample(env: Any, n: int, design: str = "uniform", seed: int | None = None) -> Transitions:
    """`n` isolated transitions, spread over the region and the actions of a LowData environment.

    Args:
        env: The environment. It is neither stepped nor reset.
        n: The number of rows.
        design: "uniform" draws independently. "sobol" is a scrambled low-discrepancy sequence. "grid" has
            equally many points on each continuous axis, edges included, with every discrete action.
        seed: Fixes the points and the noise.
    """
    _system(env)
    if design not in DESIGNS:
        raise unknown_name("design", design, DESIGNS)
    problem, n = Problem.of(env), counting_number("n", n, MOST_ROWS)
    boxes = [space for space in (problem.region, problem.action_space) if isinstance(space, spaces.Box)]
    low, high = (np.concatenate([[], *(getattr(box, end) for box in boxes)]) for end in ("low", "high"))
    choices = int(problem.action_space.n) if isinstance(problem.action_space, spaces.Discrete) else 1
    unit, chosen = _design(design, n, len(low), choices, streams(seed).design)
    points = np.minimum(low + unit * (high - low), high)
    width = 0 if problem.region is None else problem.region.shape[0]
    states = points[:, :width] if width else np.repeat(problem.starts, n, axis=0)
    actions = points[:, width:] if isinstance(problem.action_space, spaces.Box) else chosen
    return _measure(env, states, actions, seed, design)


def sample_at(env: Any, states: ArrayLike, actions: ArrayLike, seed: int | None = None) -> Transitions:
    """One isolated transition of a LowData environment for each state and action. `seed` fixes the noise."""
    _system(env)
    problem = Problem.of(env)
    given = columns.as_column("states", states, problem.observation_space)
    if (count := len(columns.as_column("actions", actions, None))) != len(given):
        raise LowDataError(f"There are {len(given)} states and {count} actions; give one action a state.")
    chosen = as_actions(problem.action_space, actions, (count,))
    return _measure(env, valid_states("states", problem, given), chosen, seed, "chosen")


def _system(env: Any) -> Any:
    system = system_of(env) if hasattr(env, "unwrapped") else None
    if system is None:
        raise LowDataError(
            f"{env} cannot be put in a chosen state: only LowData environments under passive wrappers can. "
            "Use ld.record (lowdata record) to collect its episodes."
        )
    return system


def _measure(env: Any, states: Array, actions: Array, seed: int | None, design: str) -> Transitions:
    system, batch = _system(env), (len(states),)
    successors, rewards, stopped = system.step(states, actions, system.disturbances(streams(seed).environment, batch))
    terminations = np.full(batch, stopped)
    return Transitions(
        states,
        actions,
        rewards,
        successors,
        terminations=terminations,
        truncations=~terminations,
        metadata=provenance(env, seed=seed, design=design),
        problem=Problem.of(env),
    )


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
        shape = " × ".join(["m"] * max(axes, 1) + [f"{choices} actions"] * (choices > 1))
        raise LowDataError(f"A grid has {shape} rows, which {n} is not; use n={' or n='.join(map(str, sizes))}.")
    ticks = np.linspace(0, 1, side) if side > 1 else np.array([0.5])
    index = np.indices((side,) * max(axes, 1) + (choices,)).reshape(-1, n)
    return ticks[index[:axes]].T, index[-1]
