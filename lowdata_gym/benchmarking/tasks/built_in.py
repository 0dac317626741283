"""The evaluation, control and bandit tasks that ship with the suite."""

from typing import Any

import numpy as np

from lowdata_gym.benchmarking.tasks.bandit import BanditTask
from lowdata_gym.benchmarking.tasks.offline import ControlTask, EvaluationTask
from lowdata_gym.core import Array, batched
from lowdata_gym.data.domains import references
from lowdata_gym.systems import hiv_treatment, sin_system, sutton_puddle


@batched
def _upright(t: int, states: Array) -> Array:
    """Hold the pendulum up, by its angle's sine and its speed."""
    return np.asarray(-8 * states[:, 1:2] - 2 * states[:, 2:])


def _shaky_upright(t: int, state: Array, rng: np.random.Generator) -> Any:
    return -4 * state[1] - state[2] + rng.normal(0, 1.5)


@batched
def _clumsy_balance(t: int, states: Array, rng: np.random.Generator) -> Array:
    """Push the cart under the pole, but half of the time at random."""
    return np.where(
        rng.random(len(states)) < 0.5, rng.integers(2, size=len(states)), states[:, 2] + 0.3 * states[:, 3] > 0
    )


def _best(name: str, decimals: int) -> float:
    """The best known return, to the decimals that fix the scale of this version of a task."""
    return round(float(references()[name]["best"]["value"]), decimals)


_LARGER = (400, 1600, 6400)
_PUDDLE: dict[str, Any] = {
    "best": _best("puddle-world", 6),
    "episodes": 1,
    "sizes": (2500, 10_000, 40_000),
    "seeds": 5,
    "baselines": ("cgrl", "fqi"),
    "goal": 0.9,
}

TASKS = (
    EvaluationTask(
        "sin-evaluation",
        "LowData/SinSystem-v0",
        sin_system.reference_policy,
        sizes=(100, 400, 2500),
        goal=0.1,
        about="the policy -s/2, from uniform rows",
    ),
    EvaluationTask(
        "pendulum-evaluation",
        "Pendulum-v1",
        _upright,
        _shaky_upright,
        horizon=20,
        starts=4,
        sizes=(100, 400, 1600, 6400),
        reset_options={"x_init": 0.3, "y_init": 0.5},
        goal=0.1,
        about="a stiff controller near upright, from a soft and noisy one",
    ),
    EvaluationTask(
        "cartpole-evaluation",
        "CartPole-v1",
        _clumsy_balance,
        horizon=60,
        sizes=(100, 400, 1600),
        seeds=10,
        goal=2.0,
        about="a half-random balancer, from random episodes",
    ),
    EvaluationTask(
        "sutton-puddle-evaluation",
        "LowData/SuttonPuddle-v0",
        sutton_puddle.good_policy,
        sizes=_LARGER,
        seeds=10,
        goal=5.0,
        about="a way round the puddles, from uniform rows",
    ),
    EvaluationTask(
        "hiv-evaluation",
        "LowData/HIVTreatment-v0",
        hiv_treatment.threshold_policy,
        design="episodes",
        horizon=40,
        sizes=(200, 800, 3200),
        seeds=10,
        goal=1e5,
        about="200 days of treating by viral load, from random treatment",
    ),
    ControlTask(
        "sin-control",
        "LowData/SinSystem-v0",
        best=_best("sin-system", 4),
        episodes=200,
        sizes=(25, 100, 400),
        about="from uniform rows",
    ),
    ControlTask(
        "puddle-control",
        "LowData/PuddleWorld-v0",
        data="puddle-world/full-v0",
        about="from rows of the published grid",
        **_PUDDLE,
    ),
    ControlTask(
        "puddle-gap-control",
        "LowData/PuddleWorld-v0",
        data="puddle-world/gap-v0",
        about="the same, with no rows in the puddles",
        **_PUDDLE,
    ),
    ControlTask(
        "cartpole-control",
        "CartPole-v1",
        horizon=60,
        best=60,
        episodes=10,
        sizes=(100, 200, 400),
        seeds=5,
        about="balance for 60 steps, from random episodes",
    ),
    ControlTask(
        "sutton-puddle-control",
        "LowData/SuttonPuddle-v0",
        best=_best("sutton-puddle", 1),
        episodes=100,
        sizes=(100, 400, 1600),
        seeds=5,
        goal=0.95,
        about="from uniform rows",
    ),
    ControlTask(
        "hiv-control",
        "LowData/HIVTreatment-v0",
        design="episodes",
        horizon=20,
        episodes=1,
        sizes=_LARGER,
        seeds=5,
        best=_best("hiv-treatment, 20 steps", 0),
        goal=0.7,
        about="100 days of treatment, from random treatment",
    ),
    BanditTask("bandit-regret", {}, about="three arms with means 0.3, 0.5 and 0.4"),
    BanditTask(
        "bandit-regret-close", {"means": (0.9, 0.8), "distribution": "bernoulli"}, about="Bernoulli arms 0.9 and 0.8"
    ),
    BanditTask(
        "bandit-regret-many",
        {"means": np.linspace(0.1, 0.7, 25), "distribution": "bernoulli"},
        about="25 Bernoulli arms from 0.1 to 0.7",
    ),
)
