"""d3rlpy's fitted Q evaluation. It needs the extra `d3rlpy`."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_baselines.adapters.d3rlpy_shared import (
    LEARNING_RATE,
    LIBRARIES,
    Encoding,
    action_ends,
    quiet_d3rlpy,
    require_settings,
    require_usable,
)
from lowdata_gym.core import (
    Actor,
    Array,
    Column,
    LowDataError,
    Policy,
    Problem,
    Transitions,
    checked,
    columns,
    counting_number,
)

_SCALERS = ("observation_scaler", "action_scaler", "reward_scaler")
_UPDATES_A_STEP = 3  # of the target network, for each step of the horizon: each carries values one step back
_LONGEST_WAIT = 100
_HIDDEN_UNITS = (64, 64)
_QUADRATIC = 2  # d3rlpy's loss for discrete actions is Huber's, which gives a mean only of errors below 1
_DRAWS_AT_THE_START = 4096


def d3rlpy_fqe(steps: int = 10_000, **config: Any) -> Callable[..., float]:
    """An estimator for the benchmark: d3rlpy's FQE.

    FQE has no horizon, so each row serves every step, with the time in the observation. The network learns the reward a
    remaining step, less the mean. States, actions and rewards are scaled here, so scalers change nothing.

    Args:
        steps: The number of gradient steps.
        **config: Further arguments of d3rlpy's `FQEConfig`.

    Examples:
        >>> lb.d3rlpy_fqe(steps=2000, batch_size=64).keywords
        {'steps': 2000, 'batch_size': 64}
    """
    return functools.partial(_estimate, steps=counting_number("steps", steps), **config)


class _Timed:
    """The problem as FQE sees it: standardised states with the time, and actions from 0 or within ±1."""

    def __init__(self, data: Transitions, problem: Problem) -> None:
        self._problem, space = problem, problem.action_space
        self._encoded = Encoding(data, problem)
        if isinstance(space, spaces.Box):
            self._low, self._high = action_ends(data, space)

    def standardised(self, states: Column) -> Array:
        flat = self._encoded(states).reshape(columns.length(states), -1)
        return flat / np.float32(255) if self._encoded.is_image else flat

    def stamped(self, times: Array, states: Array) -> Array:
        return np.column_stack([states, 2 * times / self._problem.horizon - 1]).astype(np.float32)

    def actions(self, actions: Array) -> Array:
        if isinstance(space := self._problem.action_space, spaces.Discrete):
            return np.asarray(actions - space.start, np.int64)
        return np.asarray(
            2 * (actions.reshape(len(actions), -1) - self._low) / (self._high - self._low) - 1, np.float32
        )


class _Backups:
    """Bellman's equation for q, where Q_t = Φ_t + unit × H_t × q_t. So q is small, and much the same at every step.

    Φ_t is the value if all rows were alike, and H_t is the number of discounted steps that would then be left.
    """

    def __init__(self, data: Transitions, problem: Problem) -> None:
        self._rewards, self._going_on = data.rewards, problem.discount * ~data.terminations
        self._left = np.append(np.cumsum(self._going_on.mean() ** np.arange(problem.horizon))[::-1], 0)
        self._potentials = data.rewards.mean() * self._left
        self.baseline = float(self._potentials[0])
        self.unit = float(_QUADRATIC * np.hypot(data.rewards.std(), data.rewards.mean() * self._going_on.std()))

    def at(self, times: Array, rows: Array) -> tuple[Array, Array]:
        """The reward of q, and the share of the next q that is kept, each as a column."""
        going_on, left = self._going_on[rows], self._left[times]
        shaped = self._rewards[rows] + going_on * self._potentials[times + 1] - self._potentials[times]
        found = np.array([shaped / self.unit / left, going_on * self._left[times + 1] / left], np.float32)
        return found[0, :, None], found[1, :, None]

    def value(self, q: float) -> float:
        return float(self.baseline + self.unit * self._left[0] * q)


def _estimate(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    *,
    steps: int = 0,
    rng: np.random.Generator | None = None,
    **config: Any,
) -> float:
    problem, rng = checked(data, problem), np.random.default_rng(rng)
    require_usable(problem)
    if config.get("gamma", problem.discount) != problem.discount:
        raise LowDataError(
            f"gamma is {config['gamma']}, and the value asked for has a discount of {problem.discount:g}; leave it out."
        )
    horizon, timed, actor = problem.horizon, _Timed(data, problem), Actor.of(policy, problem, rng)
    backups = _Backups(data, problem)
    if not backups.unit:
        return backups.baseline
    actions = timed.actions(data.actions).reshape(len(data), -1).astype(np.float32)
    states, successors = timed.standardised(data.observations), timed.standardised(data.next_observations)
    following = np.array(
        [timed.actions(actor(min(t + 1, horizon - 1), data.next_observations)) for t in range(horizon)]
    )
    with quiet_d3rlpy(rng) as d3rlpy:
        import torch

        # FQE takes an algorithm as its policy, and asks it only for the actions at a batch's next states.
        stand_in: Any = SimpleNamespace(actions=None, predict_best_action=lambda states: stand_in.actions)
        fqe = _made(d3rlpy, SimpleNamespace(impl=stand_in), problem, steps, config)
        fqe.create_impl((states.shape[1] + 1,), int(getattr(problem.action_space, "n", actions.shape[1])))
        for _ in range(steps):
            times, rows = (rng.integers(count, size=fqe.batch_size) for count in (horizon, len(data)))
            stand_in.actions = torch.from_numpy(following[times, rows])
            rewards, kept = backups.at(times, rows)
            batch = d3rlpy.dataset.TransitionMiniBatch(
                observations=timed.stamped(times, states[rows]),
                actions=actions[rows],
                rewards=rewards,
                next_observations=timed.stamped(times + 1, successors[rows]),
                next_actions=actions[rows],  # which FQE does not read
                terminals=1 - kept,
                intervals=np.ones_like(kept),
                transitions=[],
            )
            fqe.update(batch)
        count = columns.length(problem.starts)
        starts = columns.take(problem.starts, np.tile(np.arange(count), -(-_DRAWS_AT_THE_START // count)))
        first = timed.stamped(np.zeros(columns.length(starts)), timed.standardised(starts))
        return backups.value(float(fqe.predict_value(first, timed.actions(actor(0, starts))).mean()))


vars(_estimate)["libraries"] = LIBRARIES


def _made(d3rlpy: Any, policy: Any, problem: Problem, steps: int, config: dict[str, Any]) -> Any:
    require_settings(d3rlpy.ope.FQEConfig, config)
    defaults = {
        "learning_rate": LEARNING_RATE,
        "optim_factory": d3rlpy.optimizers.AdamFactory(
            lr_scheduler_factory=d3rlpy.optimizers.CosineAnnealingLRFactory(steps)
        ),
        "target_update_interval": int(np.clip(steps // (_UPDATES_A_STEP * problem.horizon), 1, _LONGEST_WAIT)),
        "encoder_factory": d3rlpy.models.VectorEncoderFactory(list(_HIDDEN_UNITS)),
    }
    fixed = dict.fromkeys(_SCALERS) | {"gamma": 1.0}  # the discount is in the backups
    kind = d3rlpy.ope.DiscreteFQE if isinstance(problem.action_space, spaces.Discrete) else d3rlpy.ope.FQE
    return kind(policy, d3rlpy.ope.FQEConfig(**defaults | config | fixed))


FQE = d3rlpy_fqe()
