"""What an algorithm may know about a task. It holds no simulator."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Protocol, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lowdata_gym.core import columns
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.distributions import finite_range
from lowdata_gym.core.errors import LowDataError, counting_number
from lowdata_gym.core.names import Names
from lowdata_gym.core.wrappers import own_discount, simulation_of, spaces_of, step_limit


class Rows(Protocol):
    """What a problem is read off: `Transitions`, which in turn hold a problem."""

    @property
    def observations(self) -> Column: ...
    @property
    def timesteps(self) -> Array: ...
    @property
    def observation_space(self) -> Space: ...
    @property
    def action_space(self) -> Space: ...
    @property
    def problem(self) -> Problem | None: ...
    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Lipschitz:
    """How fast the next state (`dynamics`, L_f) and the reward (`reward`, L_r) can change.

    Both are in raw units, against the distance ‖s - s'‖ + ‖a - a'‖.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> ld.Problem.of(data, lipschitz=ld.Lipschitz(dynamics=1, reward=2)).lipschitz.reward
        2
    """

    dynamics: float
    reward: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise LowDataError(f"The Lipschitz constant {name} must be finite and >= 0, not {value!r}.")


@dataclass(frozen=True)
class Precision:
    """The most that a stored number can differ from the true one: 0.005 for two decimals, 0 for exact numbers.

    `states` and `actions` are one number, or one for each coordinate. What is left as None is judged by the digits
    that the data uses. Guarantees are widened by all that these errors could be worth.

    Examples:
        >>> ld.Precision(states=[0.005, 0.5], rewards=0).states
        (0.005, 0.5)
    """

    states: Any = None
    actions: Any = None
    rewards: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None:
                continue
            errors = np.ravel(columns.as_column(f"The precision of the {name}", [value], None))
            errors = errors.astype(float) if errors.dtype.kind in "iuf" else np.zeros(0)
            if not errors.size or not ((errors >= 0) & (errors < math.inf)).all():
                raise LowDataError(f"The precision of the {name} must be finite and >= 0, not {value!r}.")
            vars(self)[name] = errors.item() if errors.size == 1 else tuple(errors.tolist())

    @staticmethod
    def of(stated: Precision | ArrayLike) -> Precision:
        """One number holds for every measurement, and a list for the coordinates of the state."""
        if isinstance(stated, Precision):
            return stated
        return Precision(stated, stated, float(stated)) if isinstance(stated, Real) else Precision(states=stated)


@dataclass(frozen=True, eq=False)
class Problem:
    """The spaces, start states, horizon and assumptions of a task. Make one with `Problem.of`.

    Attributes:
        observation_space: The space of states.
        action_space: The space of actions.
        known_starts: The column behind `starts`, or None.
        known_horizon: The number behind `horizon`, or None.
        discount: γ; reward t is weighted by γ^t.
        region: The Box of states that data is drawn from, where states are a Box.
        deterministic: True or False if stated, else None. Never inferred.
        lipschitz: The constants if stated, else None. Never inferred.
        notes: Sentences on what was read off the data for want of a statement.
        precision: How exact the data's numbers are if stated, else None.
        starts_are_drawn: Whether the starts are only a sample of a simulator's.
        names: What the numbers of a state and the actions are called, as the data has it; or None.
    """

    observation_space: Space
    action_space: Space
    known_starts: Column | None = None
    known_horizon: int | None = None
    discount: float = 1.0
    region: spaces.Box | None = None
    deterministic: bool | None = None
    lipschitz: Lipschitz | None = None
    notes: tuple[str, ...] = ()
    precision: Precision | None = None
    starts_are_drawn: bool = False
    names: Names | None = None

    def __post_init__(self) -> None:
        if self.known_starts is not None:
            if isinstance(self.known_starts, list | Real):
                vars(self)["known_starts"] = as_states("known_starts", self.observation_space, self.known_starts)
            vars(self)["known_starts"] = columns.frozen(self.known_starts)
        if self.known_horizon is not None:
            vars(self)["known_horizon"] = counting_number("horizon", self.known_horizon)
        if not isinstance(self.discount, Real) or not 0 <= self.discount <= 1:
            raise LowDataError(f"discount must be from 0 to 1, not {self.discount!r}.")
        if not isinstance(self.action_space, spaces.Space):
            raise LowDataError(f"action_space must be a Gymnasium space, not {self.action_space!r}.")
        shape = self.observation_space.shape
        if self.region is not None and (not isinstance(self.region, spaces.Box) or self.region.shape != shape):
            raise LowDataError(f"region must be a gymnasium.spaces.Box of shape {shape}, not {self.region!r}.")
        if self.deterministic not in (None, True, False):
            raise LowDataError(f"deterministic must be True or False, not {self.deterministic!r}.")
        if not isinstance(self.lipschitz, Lipschitz | None):
            raise LowDataError(f"lipschitz must be ld.Lipschitz(dynamics, reward), not {self.lipschitz!r}.")
        if self.precision is not None:
            vars(self)["precision"] = precision = Precision.of(self.precision)
            _require_one_a_coordinate("states", precision.states, self.observation_space)
            _require_one_a_coordinate("actions", precision.actions, self.action_space)
            _require_one_a_coordinate("rewards", precision.rewards, spaces.Box(0, 1))

    @property
    def starts(self) -> Column:
        """The start states, rows first. An episode starts at each with equal probability."""
        if self.known_starts is None:
            raise LowDataError("The start is unknown, as no row has timestep 0; give Problem.of a start=.")
        return self.known_starts

    @property
    def start(self) -> Any:
        """The start state, where there is only one."""
        if (count := columns.length(self.starts)) > 1:
            raise LowDataError(f"The problem has {count} start states; choose one with start=.")
        return columns.take(self.starts, 0)

    @property
    def horizon(self) -> int:
        """T, the number of steps that count."""
        if self.known_horizon is None:
            raise LowDataError("The horizon is unknown, as nothing states one; give Problem.of a horizon=.")
        return self.known_horizon

    def label(self, action: Any) -> Any:
        """An action as the data names it."""
        if self.names and self.names.actions and isinstance(self.action_space, spaces.Discrete):
            return self.names.actions[int(action) - int(self.action_space.start)]
        return action

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Problem)
            and columns.same_value(self.known_starts, other.known_starts)
            and all(v == vars(other)[k] for k, v in vars(self).items() if k not in ("known_starts", "notes", "names"))
        )

    @staticmethod
    def of(
        source: gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any] | Rows | Problem,
        *,
        start: Any = None,
        horizon: int | None = None,
        discount: float | None = None,
        region: spaces.Box | None = None,
        action_space: Space | None = None,
        deterministic: bool | None = None,
        lipschitz: Lipschitz | None = None,
        precision: Precision | ArrayLike | None = None,
    ) -> Problem:
        """The problem of an environment or a dataset, or a changed copy of one. Keywords override.

        Data gives the problem stored with it; failing that, the starts are its rows with timestep 0 and the horizon is
        its longest episode. An environment is never reset, so for one that is not ours the starts stay open and each
        algorithm reads them off its data.

        Args:
            source: The environment, the dataset or the problem.
            start: One state, or a list of them.
            horizon: The number of steps that count.
            discount: γ; reward t is weighted by γ^t.
            region: The Box of states that data is drawn from.
            action_space: All the actions, where the data may lack some.
            deterministic: Whether a state and an action always give the same outcome. Guarantees need that.
            lipschitz: The constants, which guarantees need too.
            precision: The most that a stored number is off: one number for all, a list for the coordinates of the
                state, or a `Precision`.

        Examples:
            >>> problem = ld.Problem.of(gym.make("CartPole-v1"), discount=0.99)
            >>> problem.horizon, problem.discount
            (500, 0.99)
        """
        data = cast(Rows, source) if hasattr(source, "next_observations") else None
        if data is not None:
            problem = data.problem or Problem(data.observation_space, data.action_space)
        else:
            problem = source if isinstance(source, Problem) else _of_environment(source)
        stated: dict[str, Any] = {
            "known_starts": None if start is None else as_states("start", problem.observation_space, start),
            "starts_are_drawn": None if start is None else False,
            "known_horizon": horizon,
            "discount": discount,
            "region": region,
            "action_space": action_space,
            "deterministic": deterministic,
            "lipschitz": lipschitz,
            "precision": precision,
        }
        problem = replace(problem, **{name: value for name, value in stated.items() if value is not None})
        return problem if data is None else problem.completed(data)

    def cut(self, horizon: int | None, discount: float | None) -> Problem:
        """This problem with another discount, and with another horizon if that is shorter."""
        problem = Problem.of(self, horizon=horizon, discount=discount)
        return Problem.of(problem, horizon=self.known_horizon and min(self.known_horizon, problem.horizon))

    def completed(self, data: Rows) -> Problem:
        """This problem, with its open starts, horizon and region read off `data`."""
        names = Names.of(data)
        if names and self.names and (clashes := self.names.clashes(names)):
            raise LowDataError(
                f"The problem is that of other data, where {clashes[0]!r} has another place or other labels; "
                "make one for this data with ld.Problem.of(data)."
            )
        found: dict[str, Any] = {"names": names or self.names}
        notes = list(self.notes)
        if self.known_starts is None and (first := np.flatnonzero(data.timesteps == 0)).size:
            found["known_starts"] = columns.take(data.observations, first)
            notes.append(f"The starts are the {first.size:,} rows with timestep 0.")
        if self.known_horizon is None and (longest := int(data.timesteps.max(initial=-1)) + 1):
            found["known_horizon"] = longest
            notes.append(f"The horizon is {longest:,}, the longest episode.")
        if self.region is None and isinstance(self.observation_space, spaces.Box) and len(data):
            states = data.observations.reshape(len(data), *self.observation_space.shape)
            low, high = (np.array(end, np.float64) for end in (states.min(axis=0), states.max(axis=0)))
            if np.isfinite([low, high]).all():
                found["region"] = spaces.Box(low, high, dtype=np.float64)
        problem = replace(self, **found, notes=tuple(notes))
        if problem.known_starts is None or problem.known_horizon is None:
            needs = ["start="] * (problem.known_starts is None) + ["horizon="] * (problem.known_horizon is None)
            raise LowDataError(
                f"The data has no episode with a known beginning; give Problem.of {' and '.join(needs)}."
            )
        return problem


def _require_one_a_coordinate(name: str, errors: Any, space: Space) -> None:
    count = space.low.size if isinstance(space, spaces.Box) else 0
    if isinstance(errors, tuple) and len(errors) != count:
        raise LowDataError(f"precision lists {len(errors)} numbers for the {name}, which have {count} measurements.")


def _of_environment(env: Any) -> Problem:
    if not isinstance(env, gym.Env | gym.vector.VectorEnv):
        raise LowDataError(f"Problem.of takes an environment or Transitions, not {type(env).__name__}.")
    if (simulation := simulation_of(env)) is not None:
        problem: Problem = simulation.problem
        return replace(problem, known_horizon=step_limit(env) or problem.known_horizon)
    states, actions = spaces_of(env)
    region = states if isinstance(states, spaces.Box) and states.is_bounded() else None
    return Problem(states, actions, known_horizon=step_limit(env), discount=own_discount(env), region=region)


def as_states(name: str, space: Space, given: Any) -> Column:
    """One state, or a list of them, as a column."""
    if isinstance(space, columns.FIXED_SHAPE):
        array, shape = columns.as_column(name, [given], None)[0], space.shape or ()
        if array.shape != shape and array.shape[1:] != shape and not array.size == math.prod(shape) == 1:
            raise LowDataError(
                f"{name} has shape {array.shape}; give one state of shape {shape}, or a list of such states."
            )
        array = array.reshape(-1, *shape)
        if not array.size or not np.isfinite(array).all():
            raise LowDataError(f"{name} must hold finite numbers, not {given!r}.")
        if isinstance(space, spaces.Box):
            return array if array.dtype.kind == "f" else array.astype(np.float64)
        whole = array.astype(space.dtype)
        first, counts = finite_range(space)
        if (outside := (whole != array) | (whole < first) | (whole >= first + counts)).any():
            raise LowDataError(f"{name}, {array[np.nonzero(outside)[0][0]]}, is outside {space}.")
        return whole
    several = isinstance(given, list) and not space.contains(given)
    return columns.as_column(name, given if several else [given], space)
