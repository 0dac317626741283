"""Tasks from anyone's environment or dataset."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import gymnasium as gym
from numpy.typing import ArrayLike

from lowdata_gym.benchmarking.kinds.bandit import Regret
from lowdata_gym.benchmarking.kinds.control import Control
from lowdata_gym.benchmarking.kinds.evaluation import Evaluation
from lowdata_gym.benchmarking.kinds.selection import Selection
from lowdata_gym.benchmarking.recipes import Drawn, Recipe, Recorded, Sampled
from lowdata_gym.benchmarking.task import Reference, Task
from lowdata_gym.benchmarking.testbed import Testbed
from lowdata_gym.core import Actor, Lipschitz, LowDataError, Policy, Precision, Space, Transitions, counting_number
from lowdata_gym.core.errors import naming_typos, unknown_name
from lowdata_gym.core.wrappers import Env, simulation_of

type EnvSource = str | Env | Callable[..., Env]
type PathLike = str | os.PathLike[str]

ESTIMATORS = ("mfmc", "knn-fqi-pe", "evaluate")
LEARNERS = ("fqi", "fqi-knn")
SELECTORS = ("linear-fqi-pe", "choose-policy")
STRATEGIES = ("ucb", "ucb-tuned", "kl-ucb", "thompson", "epsilon-greedy", "softmax", "perturbed-leader")
BANDIT_SIZES = (100, 400, 1600, 6400)
_SIZES = (100, 400, 1600)
_SHARES = (16, 4, 1)  # of a dataset, which are its default sizes
_STARTS = 10
_DESIGNS = ("episodes", "uniform", "grid", "sobol")


@naming_typos()
def EvaluationTask(
    name: str,
    env_id: EnvSource | None,
    policy: Policy,
    behaviour: Policy | None = None,
    *,
    reference: float | None = None,
    data: Transitions | PathLike | None = None,
    design: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    reset_options: Mapping[str, Any] | None = None,
    starts: int = _STARTS,
    start: Any = None,
    horizon: int | None = None,
    discount: float | None = None,
    region: gym.spaces.Box | None = None,
    action_space: Space | None = None,
    deterministic: bool | None = None,
    lipschitz: Lipschitz | None = None,
    precision: Precision | ArrayLike | None = None,
    sizes: Sequence[int] | None = None,
    seeds: int = 20,
    baselines: Sequence[str] = ESTIMATORS,
    goal: float | None = None,
    version: int = 0,
    about: str = "",
) -> Task:
    """A task: estimate a policy's expected return. An estimator is `f(data, problem, policy, rng)`.

    Args:
        name: The task's name.
        env_id: A Gymnasium id, an environment or a function that makes one. None needs `data` and `reference`.
        policy: The policy to evaluate.
        behaviour: The policy that the data is recorded under; random by default.
        reference: The true value, if it is known. By default it is measured on the environment.
        data: Transitions, a file or a catalogue name to draw whole episodes from.
        design: "episodes", or for a LowData environment a design of `ld.sample`. Without a behaviour, those that can
            be are sampled uniformly.
        arguments: Those of `gym.make`.
        reset_options: Those of `reset`.
        starts: How many of a foreign environment's resets are the problem's starts.
        start: As for `Problem.of`, and so are `horizon`, `discount`, `region`, `action_space`, `deterministic`,
            `lipschitz` and `precision`.
        sizes: The default numbers of transitions.
        seeds: The default number of datasets of each size.
        baselines: The algorithms to run when none is named.
        goal: The score for which the transitions needed are reported.
        version: Results of two versions are never joined.
        about: A line on what it is.

    Examples:
        >>> task = ld.EvaluationTask("down", "FrozenLake-v1", policy=1, horizon=20)
        >>> len(task.dataset(size=50, seed=0))
        50
    """
    if env_id is None and reference is None:
        raise LowDataError("With no environment the truth cannot be measured; give the policy's value as reference=.")
    stated = _given(start=start, horizon=horizon, discount=discount, region=region, action_space=action_space)
    stated |= _given(deterministic=deterministic, lipschitz=lipschitz, precision=precision)
    data = _loaded(data)
    domain = _domain(env_id, data, arguments, stated, reset_options, starts)
    Actor.of(policy, domain.problem)
    truth = None if reference is None else Reference("rmse", _finite("reference", reference), floor=0.0)
    recipe, kind = _recipe(domain, behaviour, data, design), Evaluation(lambda: policy, truth)
    return Task(name, domain, recipe, kind, _sizes(sizes, recipe), seeds, tuple(baselines), goal, version, about)


@naming_typos()
def ControlTask(
    name: str,
    env_id: EnvSource | None,
    behaviour: Policy | None = None,
    *,
    best: float | None = None,
    episodes: int = 20,
    data: Transitions | PathLike | None = None,
    design: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    reset_options: Mapping[str, Any] | None = None,
    starts: int | None = None,
    start: Any = None,
    horizon: int | None = None,
    discount: float | None = None,
    region: gym.spaces.Box | None = None,
    action_space: Space | None = None,
    deterministic: bool | None = None,
    lipschitz: Lipschitz | None = None,
    precision: Precision | ArrayLike | None = None,
    sizes: Sequence[int] | None = None,
    seeds: int = 10,
    baselines: Sequence[str] = LEARNERS,
    goal: float | None = None,
    version: int = 0,
    about: str = "",
) -> Task:
    """A task: learn a policy, which is then run on the environment. A learner is `f(data, problem, rng)`.

    Its score is 0 at the best of random and constant actions, and 1 at `best`; the goal is 0.8 unless one is given.
    Where no better return is known, the score is the return. The arguments not named here are `EvaluationTask`'s.

    Args:
        name: The task's name.
        env_id: A Gymnasium id, an environment or a function that makes one.
        best: The best known return. By default, the environment's reward threshold where its own time limit applies.
        episodes: The episodes that a learnt policy is scored on. Each seed has its own.
        starts: Score a foreign environment from this many fixed resets, in place of fresh ones.

    Examples:
        >>> lake = ld.ControlTask("lake", "FrozenLake-v1", best=1, arguments={"is_slippery": False})
        >>> lake.outcome([1, 1, 2, 2, 1, 2]).value
        1.0
    """
    if env_id is None:
        raise LowDataError("A learnt policy is scored on the environment, so a control task needs one.")
    stated = _given(start=start, horizon=horizon, discount=discount, region=region, action_space=action_space)
    stated |= _given(deterministic=deterministic, lipschitz=lipschitz, precision=precision)
    data = _loaded(data)
    domain = _domain(env_id, data, arguments, stated, reset_options, starts)
    recipe = _recipe(domain, behaviour, data, design)
    kind = Control(counting_number("episodes", episodes), None if best is None else _finite("best", best))
    return Task(name, domain, recipe, kind, _sizes(sizes, recipe), seeds, tuple(baselines), goal, version, about)


def SelectionTask(
    name: str,
    like: Task,
    policies: Sequence[Policy] | Mapping[Any, Policy],
    values: Sequence[float] | Mapping[Any, float] | None = None,
) -> Task:
    """A task: rank some policies. A selector is `f(data, problem, policies, rng)`, and any estimator serves too.

    Args:
        name: The task's name.
        like: The task whose environment, datasets, sizes and seeds it shares.
        policies: The candidates, in a list or by name.
        values: Their true values, in the same order or by the same names. By default they are measured.

    Examples:
        >>> task = ld.SelectionTask("held", ld.task("wet-chicken-random-control"), policies=[0, 1, 2, 3, 4])
        >>> task.outcome([0] * 5).value
        0.0
    """
    if not isinstance(like, Task) or like.kind.role in ("strategy", "sampler"):
        raise LowDataError(f"like must be a task of evaluation or control, not {like!r}.")
    named = dict(policies) if hasattr(policies, "keys") else dict(enumerate(policies))
    listed = list(named.values())
    if values is None:
        values = [like.domain.measured(policy)[0] for policy in listed]
    elif hasattr(values, "keys"):
        if set(values.keys()) != named.keys():
            raise LowDataError(f"The policies are {list(named)}, and the values are for {list(values.keys())}.")
        values = [values[name] for name in named]
    truths = tuple(_finite("A value", value) for value in values)
    if len(truths) != len(listed) or len(set(truths)) < 2:
        raise LowDataError(f"Give at least two policies that differ in value, and a value for each; found {truths}.")
    return Task(name, like.domain, like.recipe, Selection(lambda: listed, truths), like.sizes, like.seeds, SELECTORS)


@naming_typos()
def BanditTask(
    name: str,
    arguments: Mapping[str, Any],
    *,
    sizes: Sequence[int] = BANDIT_SIZES,
    seeds: int = 20,
    baselines: Sequence[str] = STRATEGIES,
    goal: float | None = None,
    version: int = 0,
    about: str = "",
) -> Task:
    """A task: pull the arms of `LowData/Bandit-v0`, made with `arguments`.

    A size is a number of rounds, and a run's value its regret. The score is 0 for uniform play and 1 for no regret.
    Each seed has its own order of arms.

    Args:
        name: The task's name.
        arguments: Those of `gym.make`.
        sizes: The default numbers of rounds. This and the later arguments are as for `EvaluationTask`.

    Examples:
        >>> ld.BanditTask("coins", {"means": (0.25, 0.75), "distribution": "bernoulli"}).reference(100).floor
        25.0
    """
    domain = Testbed("LowData/Bandit-v0", dict(arguments))
    task = Task(name, domain, None, Regret(), tuple(sizes), seeds, tuple(baselines), goal, version, about)
    if not task.reference().floor > 0:
        raise LowDataError("All the arms have one mean, so there is no regret to measure; make one better.")
    return task


def _loaded(data: Transitions | PathLike | None) -> Transitions | None:
    return None if data is None else Drawn(data).pool


def _given(**keywords: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}


def _finite(name: str, value: float) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise LowDataError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def _domain(
    env_id: EnvSource | None,
    data: Transitions | None,
    arguments: Mapping[str, Any] | None,
    stated: Mapping[str, Any],
    reset_options: Mapping[str, Any] | None,
    starts: int | None,
) -> Testbed:
    if env_id is None and data is None:
        raise LowDataError("A task needs an environment, or data=.")
    if arguments and (env_id is None or isinstance(env_id, gym.Env)):
        raise LowDataError("arguments= are for making an environment; give its id, or leave them out.")
    if "horizon" in stated:
        counting_number("horizon", stated["horizon"])
    source: Any = data if env_id is None else env_id
    if isinstance(source, str):  # workers do not know the ids that were registered here
        source = gym.registry.get(source, source)
    count = counting_number("starts", _STARTS if starts is None else starts)
    domain = Testbed(source, dict(arguments or {}), stated, reset_options, count, starts_are_drawn=starts is None)
    domain.problem  # noqa: B018  # what is wrong with it is said now
    return domain


def _recipe(domain: Testbed, behaviour: Policy | None, data: Transitions | None, design: str | None) -> Recipe:
    if design is not None and design not in _DESIGNS:
        raise unknown_name("design", str(design), _DESIGNS)
    if data is not None:
        if behaviour is not None or design not in (None, "episodes"):
            raise LowDataError("With data=, no rows are made; leave out behaviour= and design=.")
        drawn = Drawn(data)
        _require_same_shapes(drawn, domain)
        return drawn
    if behaviour is not None:
        if design not in (None, "episodes"):
            raise LowDataError(f"design={design!r} draws the actions itself; leave out behaviour=, or the design.")
        Actor.of(behaviour, domain.problem)
        return Recorded(behaviour)
    with domain.make() as env:
        simulation = simulation_of(env)
    if design is None:
        can_sample = simulation is not None and not hasattr(simulation.simulator, "observe")
        design = "uniform" if can_sample else "episodes"
    if design == "episodes":
        return Recorded()
    Sampled(design).rows(domain, 1, 0)  # what cannot be sampled is refused now
    return Sampled(design)


def _require_same_shapes(drawn: Drawn, domain: Testbed) -> None:
    logged, real = drawn.pool.observation_space, domain.problem.observation_space
    if logged.shape is not None and real.shape is not None and math.prod(logged.shape) != math.prod(real.shape):
        raise LowDataError(f"The data's states are {logged}, and the environment's are {real}.")


def _sizes(given: Sequence[int] | None, recipe: Recipe) -> Any:
    if given is not None:
        return given
    return [max(1, len(recipe.pool) // share) for share in _SHARES] if isinstance(recipe, Drawn) else _SIZES
