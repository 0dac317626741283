"""The tasks that ship with the suite: each domain with each quality of data, and some classic set-ups."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium.envs.registration import load_env_creator

from lowdata_gym.benchmarking.candidates import candidates
from lowdata_gym.benchmarking.kinds.bandit import Regret
from lowdata_gym.benchmarking.kinds.control import Control
from lowdata_gym.benchmarking.kinds.evaluation import Evaluation
from lowdata_gym.benchmarking.kinds.selection import Selection
from lowdata_gym.benchmarking.own_tasks import BANDIT_SIZES, ESTIMATORS, LEARNERS, SELECTORS, STRATEGIES
from lowdata_gym.benchmarking.recipes import Drawn, Named, Recorded, Sampled
from lowdata_gym.benchmarking.task import Reference, Task
from lowdata_gym.benchmarking.testbed import Testbed
from lowdata_gym.benchmarking.testbeds import NOISY_CARTPOLE, testbed
from lowdata_gym.core import Array, Policy, batched
from lowdata_gym.core.policies import epsilon_greedy, gaussian
from lowdata_gym.data.domains import domain, read_listed, references

SEEDS = 20
_GOAL_SHARE = 0.25  # an estimator's goal, as a share of the error of an answer that is to be had for nothing
_LEAST_GOAL, _EXPERT_GOAL = 0.5, 0.8


def _floor(name: str) -> tuple[float, float]:
    """The better of random and constant actions, with its standard error."""
    figures = {**references().get(name, {}), **read_listed("scales.toml")[name]}
    return max((figures[key]["value"], figures[key]["error"]) for key in ("random", "constant"))


def _control(name: str, episodes: int) -> Control:
    return Control(episodes, domain(name).values["best"], _floor(name))


def _policy(name: str, quality: str) -> Policy:
    return domain(name).policies[quality]


def _candidates(name: str) -> list[Policy]:
    return list(candidates(name).values())


def _of_domain(name: str, listed: Mapping[str, Any]) -> Iterator[Task]:
    system, bed, sizes = domain(name), testbed(name), tuple(listed["sizes"])
    for quality in listed.get("control", ()):
        kind, floor = _control(name, listed["episodes"]), _floor(name)[0]
        behaviour = (system.earned(quality) - floor) / (system.values["best"] - floor)
        least = listed.get("least_goal", _LEAST_GOAL)
        goal = _EXPERT_GOAL if quality == "expert" else round(max((1 + behaviour) / 2, least), 2)
        recipe, about = Named(name, quality), system.about
        yield Task(f"{name}-{quality}-control", bed, recipe, kind, sizes, SEEDS, LEARNERS, goal, about=about)
    sizes = tuple(listed.get("estimation_sizes", sizes))
    for quality, policy in listed.get("evaluation", {}).items():
        truth, error = references()[name][policy].values()
        trivial = min(0.0, system.earned(quality), key=lambda answer: abs(answer - truth))
        asked = Evaluation(partial(_policy, name, policy), Reference("rmse", truth, error, trivial))
        goal = float(f"{listed.get('error_goal', _GOAL_SHARE) * abs(truth - trivial):.2g}")
        recipe, about = Named(name, quality), f"the {policy} policy"
        yield Task(f"{name}-{quality}-evaluation", bed, recipe, asked, sizes, SEEDS, ESTIMATORS, goal, about=about)
    for quality in listed.get("selection", ()):
        figures = {**references()[name], **read_listed("scales.toml")[name]}
        values = tuple(figure["value"] for key, figure in figures.items() if key not in ("best", "constant"))
        ranked, recipe = Selection(partial(_candidates, name), values), Named(name, quality)
        about = f"rank {len(values)} policies"
        yield Task(f"{name}-{quality}-selection", bed, recipe, ranked, sizes, SEEDS, SELECTORS, 0.9, about=about)


def of_system(code: str) -> Any:
    """A policy in `lowdata_gym.systems`, loaded when it is first needed."""
    return partial(load_env_creator, f"lowdata_gym.systems.{code}")


@batched
def _swing(t: int, states: Array) -> Any:
    return vars(_policy("pendulum", "expert"))["usual"](states)


def _clumsy_balance() -> Policy:
    return epsilon_greedy(batched(lambda states: 1 * (states[:, 2] + 0.3 * states[:, 3] > 0)), 0.5)


def _classic(name: str, bed: Testbed, recipe: Any, kind: Any, sizes: tuple[int, ...], goal: float, about: str) -> Task:
    baselines = {"estimator": ESTIMATORS, "learner": LEARNERS, "strategy": STRATEGIES}[kind.role]
    if isinstance(recipe, Drawn):
        baselines = ("cgrl", "fqi")
    return Task(name, bed, recipe, kind, sizes, SEEDS, baselines, goal, version=1, about=about)


def _bandit(name: str, about: str, **arguments: Any) -> Task:
    return _classic(name, Testbed("LowData/Bandit-v0", arguments), None, Regret(), BANDIT_SIZES, 0.8, about)


_SHORT_HIV = "hiv-treatment, 20 steps"
_PUDDLE_SIZES = (2500, 20_000, 160_000)

CLASSICS = (
    _classic(
        "sin-evaluation",
        testbed("sin-system"),
        Sampled(),
        Evaluation(of_system("sin_system:reference_policy")),
        (100, 400, 2500),
        0.1,
        "the policy -s/2, from uniform rows",
    ),
    _classic(
        "pendulum-evaluation",
        Testbed("Pendulum-v1", stated={"horizon": 40, "deterministic": True}),
        Recorded(gaussian(_swing, 4.0)),
        Evaluation(lambda: _swing),
        (40, 160, 640, 2560),
        10.0,
        "40 steps of the best swing from ten starts, from episodes of it with much noise",
    ),
    _classic(
        "cartpole-evaluation",
        Testbed("CartPole-v1", stated={"horizon": 60}),
        Recorded(),
        Evaluation(_clumsy_balance),
        (25, 100, 400),
        2.0,
        "60 steps of a half-random balancer from ten starts, from random episodes",
    ),
    _classic(
        "sutton-puddle-evaluation",
        testbed("sutton-puddle"),
        Sampled(),
        Evaluation(of_system("sutton_puddle:good_policy")),
        (100, 400, 1600, 6400),
        5.0,
        "a way round the puddles, from uniform rows",
    ),
    _classic(
        "hiv-evaluation",
        testbed("hiv-treatment", horizon=40),
        Recorded(),
        Evaluation(of_system("hiv_treatment:threshold_policy")),
        (200, 800, 3200),
        1e5,
        "200 days of treating by viral load, from random treatment",
    ),
    _classic(
        "sin-control",
        testbed("sin-system"),
        Sampled(),
        _control("sin-system", 200),
        (25, 100, 400),
        0.8,
        "keep a noisy state near 0, from uniform rows",
    ),
    _classic(
        "puddle-control",
        testbed("puddle-world"),
        Drawn("puddle-world/full-v0"),
        _control("puddle-world", 1),
        _PUDDLE_SIZES,
        0.9,
        "reach the goal, from rows of the published grid",
    ),
    _classic(
        "puddle-gap-control",
        testbed("puddle-world"),
        Drawn("puddle-world/gap-v0"),
        _control("puddle-world", 1),
        _PUDDLE_SIZES,
        0.9,
        "reach the goal, from rows of that grid outside the puddles",
    ),
    _classic(
        "cartpole-control",
        NOISY_CARTPOLE,
        Recorded(),
        Control(20, 200, _floor("noisy cartpole")),
        (100, 400, 1600),
        0.5,
        "balance for 200 steps through noisy readings, from random episodes",
    ),
    _classic(
        "sutton-puddle-control",
        testbed("sutton-puddle"),
        Sampled(),
        _control("sutton-puddle", 100),
        (400, 1600, 6400),
        0.5,
        "cross the square, from uniform rows",
    ),
    _classic(
        "hiv-control",
        testbed("hiv-treatment", horizon=20),
        Recorded(earns=read_listed("scales.toml")[_SHORT_HIV]["random"]["value"]),
        Control(1, references()[_SHORT_HIV]["best"]["value"], _floor(_SHORT_HIV)),
        (400, 1600, 6400),
        0.5,
        "100 days of treatment, from random treatment",
    ),
    _bandit("bandit-regret", "three arms with means 0.3, 0.5 and 0.4"),
    _bandit("bandit-regret-close", "Bernoulli arms 0.9 and 0.8", means=(0.9, 0.8), distribution="bernoulli"),
    _bandit(
        "bandit-regret-many",
        "25 Bernoulli arms from 0.1 to 0.7",
        means=tuple(np.linspace(0.1, 0.7, 25).tolist()),
        distribution="bernoulli",
    ),
)

TASKS = (*(task for listed in read_listed("tasks.toml").items() for task in _of_domain(*listed)), *CLASSICS)
