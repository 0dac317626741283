"""d3rlpy's learners and its fitted Q evaluation. They need the extra `d3rlpy`."""

import contextlib
import functools
import io
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces

import lowdata_gym as ld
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
from lowdata_gym.core.errors import optional_package, unknown_name
from lowdata_gym.core.seeds import draw_seed


def d3rlpy_learner(name: str, steps: int = 3000, **config: Any) -> Callable[..., Any]:
    """A learner for the benchmark, from the name of a d3rlpy algorithm such as "CQL", "IQL", "BC" or "DQN".

    Its discrete form is used where actions are discrete. Observations are standardised, bounded continuous
    actions scaled, and a discount of 1 becomes 0.99, as d3rlpy has no horizon.

    Args:
        name: The algorithm.
        steps: The number of gradient steps.
        **config: Further arguments of its d3rlpy configuration.
    """
    return functools.partial(_learn, name=name, steps=counting_number("steps", steps), **config)


def d3rlpy_fqe(steps: int = 10_000, **config: Any) -> Callable[..., float]:
    """An estimator for the benchmark: d3rlpy's FQE for `steps` gradient steps, with `config` for `FQEConfig`.

    FQE has no horizon, so the data is repeated for each step, with the time in the observation.
    """
    return functools.partial(_estimate, steps=counting_number("steps", steps), **config)


class _Learnt:
    def __init__(self, algorithm: Any, problem: Problem) -> None:
        self.algorithm, self._problem = algorithm, problem

    def act_batch(self, t: int, states: Column) -> Array:
        actions = self.algorithm.predict(_encoded(self._problem, states))
        space = self._problem.action_space
        return np.reshape(actions + getattr(space, "start", 0), (len(actions), *(space.shape or ())))

    def __call__(self, t: int, state: Any) -> Any:
        return self.act_batch(t, columns.stack(self._problem.observation_space, [state]))[0]


def _learn(
    data: Transitions,
    problem: Problem,
    *,
    name: str = "",
    steps: int = 0,
    rng: np.random.Generator | None = None,
    **config: Any,
) -> _Learnt:
    problem, space = checked(data, problem), problem.action_space
    with _quiet_d3rlpy(rng) as d3rlpy:
        discrete, algorithms = isinstance(space, spaces.Discrete), vars(d3rlpy.algos)
        kind = (discrete and algorithms.get(f"Discrete{name}Config")) or algorithms.get(f"{name}Config")
        if kind is None:
            raise unknown_name(
                "d3rlpy algorithm", name, [key.removesuffix("Config") for key in algorithms if key.endswith("Config")]
            )
        defaults = {
            "gamma": min(problem.discount, 0.99),
            "observation_scaler": d3rlpy.preprocessing.StandardObservationScaler(),
        }
        if isinstance(space, spaces.Box):
            ends = {"minimum": space.low.ravel(), "maximum": space.high.ravel()} if space.is_bounded() else {}
            defaults["action_scaler"] = d3rlpy.preprocessing.MinMaxActionScaler(**ends)
        if "target_update_interval" in kind.__dataclass_fields__:
            defaults["target_update_interval"] = 100  # its default of 8,000 would never come round
        algorithm = kind(**defaults | config).create()
        if (algorithm.get_action_type() == d3rlpy.ActionSpace.DISCRETE) != discrete:
            raise LowDataError(f"d3rlpy's {name} does not take {'discrete' if discrete else 'continuous'} actions.")
        _fit(d3rlpy, algorithm, data.replace(action_space=space), steps)
    return _Learnt(algorithm, problem)


def _estimate(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    *,
    steps: int = 0,
    rng: np.random.Generator | None = None,
    **config: Any,
) -> float:
    problem = checked(data, problem)
    horizon, space = problem.horizon, problem.action_space
    actor, plain = Actor.of(policy, problem, rng), _encoded(problem, data.observations)
    centre, scale, unit = plain.mean(axis=0), plain.std(axis=0) + 1e-6, np.abs(data.rewards).mean() or 1.0

    def timed(t: int, states: Column) -> Array:
        encoded = (_encoded(problem, states) - centre) / scale
        return np.column_stack([encoded, np.full(len(encoded), 2 * t / horizon - 1)]).astype(np.float32)

    def chosen(t: int, states: Column) -> Array:
        actions = actor(t, states)
        return np.asarray(
            actions - space.start if isinstance(space, spaces.Discrete) else actions.reshape(len(actions), -1)
        )

    repeated = ld.concatenate(
        Transitions(
            timed(t, data.observations),
            data.actions,
            data.rewards / unit,
            timed(t + 1, data.next_observations),
            terminations=data.terminations | (t == horizon - 1),
            truncations=np.ones(len(data), bool),
            action_space=space,
        )
        for t in range(horizon)
    )
    following = np.concatenate([chosen(min(t + 1, horizon - 1), data.next_observations) for t in range(horizon)])
    with _quiet_d3rlpy(rng) as d3rlpy:
        import torch

        # FQE takes an algorithm as its policy, and asks it only for the actions at next observations.
        rows = {state.tobytes(): row for row, state in enumerate(repeated.next_observations)}
        actions = torch.tensor(following, dtype=torch.int64 if following.ndim == 1 else torch.float32)
        stand_in = SimpleNamespace(
            predict_best_action=lambda states: actions[[rows.get(s.tobytes(), 0) for s in states.numpy()]]
        )
        kind = d3rlpy.ope.DiscreteFQE if isinstance(space, spaces.Discrete) else d3rlpy.ope.FQE
        fqe = kind(SimpleNamespace(impl=stand_in), d3rlpy.ope.FQEConfig(**{"gamma": problem.discount} | config))
        _fit(d3rlpy, fqe, repeated, steps)
        return float(unit * fqe.predict_value(timed(0, problem.starts), chosen(0, problem.starts)).mean())


def _encoded(problem: Problem, states: Column) -> Array:
    from lowdata_gym.data.formats.d3rlpy import as_d3rlpy_observations

    return as_d3rlpy_observations(problem.observation_space, states)


def _fit(d3rlpy: Any, algorithm: Any, data: Transitions, steps: int) -> None:
    # With fewer steps than an epoch has, d3rlpy would train nothing and say nothing.
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    algorithm.fit(ld.to_d3rlpy(data), n_steps=steps, n_steps_per_epoch=steps, **quiet)


@contextlib.contextmanager
def _quiet_d3rlpy(rng: np.random.Generator | None) -> Iterator[Any]:
    """d3rlpy, seeded, with its console log held back. It has only global generators to seed."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        d3rlpy = optional_package("d3rlpy")
    import structlog.testing

    with structlog.testing.capture_logs():
        d3rlpy.seed(draw_seed(np.random.default_rng(rng)))
        yield d3rlpy


FQE = d3rlpy_fqe()
BC, BCQ, CQL, DQN, IQL = map(d3rlpy_learner, ("BC", "BCQ", "CQL", "DQN", "IQL"))
