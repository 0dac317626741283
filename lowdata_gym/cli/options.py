"""Options that several commands share."""

import functools
import json
import math
import re
from collections.abc import Callable
from typing import Any

import click
import gymnasium as gym
import numpy as np

from lowdata_gym.core import Lipschitz, LowDataError, Precision, Problem, Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.names import label_key

POLICY_HELP = (
    "A saved policy, as policy.h5; FILE.py:FUNCTION; one action for every step, as drug or 1; one for each, as "
    "drug,placebo; or logged."
)
POLICY_SUFFIXES = (".h5", ".hdf5")

Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Random seed.")
settings_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="An argument of gym.make; repeatable."
)


class Numbers(click.ParamType):  # type: ignore[type-arg]
    """Numbers with commas between them."""

    name = "numbers"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[float]:
        try:
            return [float(part) for part in value.strip("[]() ").replace(",", " ").split()]
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers such as 0.35,0.65.", param, ctx)


def _whole(context: click.Context, parameter: click.Parameter, numbers: list[float] | None) -> list[float] | None:
    return numbers and [int(number) if number.is_integer() else number for number in numbers]


sizes_option = click.option(
    "--sizes", "--size", type=Numbers(), callback=_whole, help="The numbers of transitions, as 100,400."
)


def data_and_problem(command: Command) -> Command:
    """Give a command a FILE and the options that state its problem, and call it with `data` and `problem`."""

    @click.argument("file")
    @click.option("--start", type=Numbers(), multiple=True, help="A start state, as 0.35,0.65; repeatable.")
    @click.option("--horizon", type=int, help="The number of steps that count.")
    @click.option("--discount", type=float, help="Reward t is weighted by discount^t.")
    @click.option("--region", type=Numbers(), nargs=2, metavar="LOW HIGH", help="The corners of the region.")
    @click.option("--deterministic/--noisy", default=None, help="State whether the system is deterministic.")
    @click.option("--lipschitz", type=float, nargs=2, metavar="DYNAMICS REWARD", help="Lipschitz constants.")
    @click.option(
        "--precision",
        type=Numbers(),
        help="The most that a number is off, as 0.005 for two decimals; or one for each coordinate of the state, "
        "and then the reward's.  [default: judged by the digits]",
    )
    @click.option("--actions", type=click.IntRange(1), metavar="COUNT", help="The number of discrete actions.")
    @functools.wraps(command)
    def run(file: str, **options: Any) -> None:
        from lowdata_gym.data.files import load

        data = load(file)
        names = "start", "horizon", "discount", "region", "deterministic", "lipschitz", "precision"
        stated = {name: options.pop(name) for name in names}
        count = options.pop("actions")
        if stated["lipschitz"] and data.problem is None and isinstance(data.observation_space, gym.spaces.Discrete):
            data = _measured(data)
        stated["action_space"] = gym.spaces.Discrete(count) if count else None
        command(data=data, problem=_problem(data, stated), **options)

    return run


def _measured(data: Transitions) -> Transitions:
    """Numbered states as measurements, which is what Lipschitz constants say that they are. Labels are not."""
    if "observation_labels" in data.metadata:
        return data
    return data.replace(
        observations=data.observations.astype(float),
        next_observations=data.next_observations.astype(float),
        observation_space=gym.spaces.Box(-np.inf, np.inf, (1,), np.float64),
    )


def _problem(data: Transitions, stated: dict[str, Any]) -> Problem:
    shape = data.observation_space.shape

    def state(numbers: list[float]) -> Any:
        if shape is None or len(numbers) != np.prod(shape):
            raise LowDataError(f"{numbers} does not fit the data's states, {data.observation_space}.")
        return np.reshape(numbers, shape)

    stated["start"] = [state(numbers) for numbers in stated["start"]] or None
    if stated["region"]:
        low, high = map(state, stated["region"])
        if not (low <= high).all():
            raise LowDataError(f"--region takes the low corner first, not {low} and then {high}.")
        stated["region"] = gym.spaces.Box(low, high, dtype=np.float64)
    if stated["lipschitz"]:
        stated["lipschitz"] = Lipschitz(*stated["lipschitz"])
    if stated["precision"] is not None:
        stated["precision"] = _precision(stated["precision"], math.prod(shape or ()))
    return Problem.of(data, **stated)


def _precision(errors: list[float], coordinates: int) -> Precision:
    if len(errors) == 1:
        return Precision.of(errors[0])
    if len(errors) == coordinates + 1:
        return Precision(states=errors[:-1], rewards=errors[-1])
    return Precision(states=errors)


def policy(text: str, problem: Problem) -> Any:
    """The policy that an option names: code, one action for every step, or an action for each."""
    labels = {label_key(label): label for label in problem.names.actions} if problem.names else {}
    if label_key(text) in labels or text == "logged":
        return text
    parts = [part.strip() for part in text.strip("[]() ").split(",")]
    if all(label_key(part) in labels for part in parts):
        return parts
    if ":" in text or ".py" in text or text.lower().endswith(POLICY_SUFFIXES):
        return policy_in_a_file(text)
    if labels and not re.fullmatch(r"[-\d.,\s\[\]()]+", text):
        raise unknown_name("action called", next(p for p in parts if label_key(p) not in labels), labels.values())
    numbers = Numbers().convert(text, None, None)
    if problem.names:
        numbers = list(map(problem.names.label_of, numbers))
    return numbers * problem.horizon if len(numbers) == 1 else numbers


def policy_in_a_file(text: str) -> Any:
    """A saved policy, or code."""
    if text.lower().endswith(POLICY_SUFFIXES):
        from importlib.metadata import entry_points

        return entry_points(group="lowdata_gym.policies")["hdf5"].load()(text)
    from lowdata_gym.benchmarking.code import load_code

    return load_code(text)


def make_environment(env_id: str, settings: tuple[str, ...]) -> gym.Env[Any, Any]:
    """The environment of an id and its `--set` options. Values are read as JSON, or else as text."""
    arguments = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise LowDataError(f"--set takes NAME=VALUE, not {setting!r}.")
        try:
            arguments[name] = json.loads(text.lower() if text in ("True", "False") else text)
        except json.JSONDecodeError:
            arguments[name] = text
    try:
        return gym.make(f"LowData/{env_id}" if f"LowData/{env_id}" in gym.registry else env_id, **arguments)
    except (gym.error.Error, TypeError, ImportError) as error:
        raise LowDataError(str(error)) from None
