"""What a dataset says about itself, as JSON texts: its spaces, problem and provenance."""

import inspect
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Column, Lipschitz, LowDataError, Precision, Problem, Space, Transitions, columns
from lowdata_gym.data.memory import require_memory
from lowdata_gym.data.provenance import plain

FORMAT_VERSION = 1
_OWN_ATTRIBUTE = ("env_id", "env_kwargs", "seed")


@dataclass
class Header:
    """Everything about a dataset but its rows."""

    observation_space: Space
    action_space: Space
    problem: Problem | None
    metadata: dict[str, Any]

    @staticmethod
    def of(data: Transitions) -> Header:
        return Header(data.observation_space, data.action_space, data.problem, data.metadata)

    def texts(self) -> dict[str, str]:
        """The header as named JSON texts."""
        metadata = plain(self.metadata)
        described = {name: metadata.pop(name) for name in _OWN_ATTRIBUTE if name in metadata} | {
            "observation_space": describe_space(self.observation_space, "observation space"),
            "action_space": describe_space(self.action_space, "action space"),
            "problem": self.problem and _describe_problem(self.problem),
            "metadata": metadata,
        }
        return {name: json.dumps(value) for name, value in described.items()}

    @staticmethod
    def from_texts(texts: Mapping[str, str]) -> Header:
        problem = json.loads(texts["problem"])
        return Header(
            build_space(json.loads(texts["observation_space"])),
            build_space(json.loads(texts["action_space"])),
            problem and _build_problem(problem),
            {name: json.loads(texts[name]) for name in _OWN_ATTRIBUTE if name in texts} | json.loads(texts["metadata"]),
        )


def require_known_version(path: object, version: int, newest: int = FORMAT_VERSION) -> None:
    """Refuse a file that a later release wrote."""
    if version > newest:
        raise LowDataError(
            f"{path} has format version {version}, newer than the version {newest} that this release "
            "reads; upgrade lowdata-gym."
        )


def describe_space(space: Space, where: str = "space") -> dict[str, Any]:
    """A space as JSON values. `where` names it in the refusal of a user-defined space."""
    dtype = {"dtype": str(space.dtype)}
    match space:
        case spaces.Box():
            ends = {"low": _bound(space.low), "high": _bound(space.high)}
            return {"type": "Box", "shape": list(space.shape), **dtype, **ends}
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start), **dtype}
        case spaces.MultiDiscrete():
            return {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist(), **dtype}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Text():
            lengths = {"min_length": space.min_length, "max_length": space.max_length}
            return {"type": "Text", "charset": "".join(space.character_list), **lengths}
        case spaces.Dict():
            pairs = [[key, describe_space(member, f"{where}[{key!r}]")] for key, member in space.items()]
            return {"type": "Dict", "members": pairs}
        case spaces.Tuple() | spaces.OneOf():
            members = [describe_space(member, f"{where}[{i}]") for i, member in enumerate(space.spaces)]
            return {"type": "Tuple" if isinstance(space, spaces.Tuple) else "OneOf", "members": members}
        case spaces.Sequence():
            return {"type": "Sequence", "of": describe_space(space.feature_space, where), "stack": space.stack}
        case spaces.Graph():
            edges = None if space.edge_space is None else describe_space(space.edge_space, where)
            return {"type": "Graph", "nodes": describe_space(space.node_space, where), "edges": edges}
    raise LowDataError(
        f"The {where} is a {type(space).__name__}, which is not one of Gymnasium's spaces; "
        "wrap the environment so that it gives one."
    )


def build_space(described: Mapping[str, Any]) -> Space:
    """The space that `describe_space` described."""
    match described:
        case {"type": "Box", "shape": shape, "dtype": dtype}:
            require_memory("The Box", 4 * math.prod(shape) * np.dtype(dtype).itemsize)
            low, high = (np.full(shape, np.array(described[end], dtype)) for end in ("low", "high"))
            return spaces.Box(low, high, tuple(shape), np.dtype(dtype).type)
        case {"type": "Discrete", "n": n, "start": start}:
            typed = "dtype" in inspect.signature(spaces.Discrete.__init__).parameters  # from Gymnasium 1.2
            return spaces.Discrete(n, start=start, **{"dtype": described["dtype"]} if typed else {})
        case {"type": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}:
            return spaces.MultiDiscrete(np.array(nvec), np.dtype(dtype).type, start=np.array(start))
        case {"type": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"type": "Text", "charset": charset, "min_length": shortest, "max_length": longest}:
            return spaces.Text(longest, min_length=shortest, charset=charset)
        case {"type": "Dict", "members": pairs}:
            return spaces.Dict([(key, build_space(member)) for key, member in pairs])
        case {"type": "Tuple", "members": members}:
            return spaces.Tuple(map(build_space, members))
        case {"type": "OneOf", "members": members}:
            return spaces.OneOf(map(build_space, members))
        case {"type": "Sequence", "of": member, "stack": stack}:
            return spaces.Sequence(build_space(member), stack=stack)
        case {"type": "Graph", "nodes": nodes, "edges": edges}:
            return spaces.Graph(build_space(nodes), edges and build_space(edges))
    raise LowDataError(f"{described!r} does not describe a space.")


def _bound(array: Array) -> Any:
    """A Box's bound: one number where all are equal, and infinities as text, which strict JSON needs."""
    if array.size and (array == array.flat[0]).all():
        array = array.ravel()[:1].reshape(())
    if array.dtype.kind != "f":
        return array.tolist()
    return np.where(np.isinf(array), array.astype(str), array.astype(float).astype(object)).tolist()


def _describe_problem(problem: Problem) -> dict[str, Any]:
    starts = problem.known_starts
    return {
        "observation_space": describe_space(problem.observation_space),
        "action_space": describe_space(problem.action_space),
        "starts": None if starts is None else _describe_states(problem.observation_space, starts),
        "horizon": problem.known_horizon,
        "discount": float(problem.discount),
        "region": None if problem.region is None else describe_space(problem.region),
        "deterministic": plain(problem.deterministic),
        "lipschitz": problem.lipschitz and plain(asdict(problem.lipschitz)),
        "notes": problem.notes,
        "starts_are_drawn": problem.starts_are_drawn,
    } | ({} if problem.precision is None else {"precision": asdict(problem.precision)})


def _build_problem(described: Mapping[str, Any]) -> Problem:
    space = build_space(described["observation_space"])
    region: Any = described["region"] and build_space(described["region"])
    return Problem(
        space,
        build_space(described["action_space"]),
        None if described["starts"] is None else _build_states(space, described["starts"]),
        described["horizon"],
        described["discount"],
        region,
        described["deterministic"],
        described["lipschitz"] and Lipschitz(**described["lipschitz"]),
        tuple(described["notes"]),
        Precision(**described["precision"]) if "precision" in described else None,
        described.get("starts_are_drawn", False),
    )


def _describe_states(space: Space, states: Column) -> Any:
    if members := columns.members(space):
        return [_describe_states(member, states[key]) for key, member in members.items()]
    if isinstance(space, columns.FIXED_SHAPE):
        return {"dtype": str(states.dtype), "values": states.tolist()}
    return space.to_jsonable(list(states))


def _build_states(space: Space, described: Any) -> Column:
    if members := columns.members(space):
        return columns.assemble(space, map(_build_states, members.values(), described, strict=True))
    if isinstance(space, columns.FIXED_SHAPE):
        return np.array(described["values"], described["dtype"])
    return columns.objects(space.from_jsonable(described))
