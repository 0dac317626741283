"""Joining datasets, so that every number keeps its meaning."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import columns
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.infos import join_infos
from lowdata_gym.core.names import MISSING, Names, action_parts, label_key, order_of_parts
from lowdata_gym.core.transitions import COLUMNS, Transitions


def concatenate(parts: Iterable[Transitions]) -> Transitions:
    """The rows of several datasets in order.

    Labelled actions and states are matched by label, and named columns by name. The problem and metadata stay where
    the parts agree, and the probabilities where all have them.

    Args:
        parts: The datasets.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> len(ld.concatenate([data, data[:2]]))
        7
    """
    parts = list(parts)
    if not parts:
        raise LowDataError("There is nothing to concatenate; give at least one dataset.")
    parts = _with_shared_action_labels(_with_actions_in_one_order(parts))
    parts = _with_shared_columns(_with_shared_state_labels(parts))
    first = parts[0]
    metadata = {
        key: value
        for key, value in first.metadata.items()
        if all(key in part.metadata and columns.same_value(part.metadata[key], value) for part in parts)
    }
    metadata |= _accounts(parts)
    infos = join_infos([part.infos for part in parts], [len(part) for part in parts])
    if "recording_parts" not in metadata and any("recording_parts" in part.metadata for part in parts):
        infos.pop("recording_part", None)  # its numbers are places in lists that differ
    return Transitions(
        observation_space=_shared_space("observation", [part.observation_space for part in parts]),
        action_space=_shared_space("action", [part.action_space for part in parts]),
        **{name: columns.join([_fitted(part, name, first) for part in parts]) for name in COLUMNS},
        infos=infos,
        metadata=metadata,
        problem=first.problem if all(part.problem == first.problem for part in parts) else None,
    )


def _accounts(parts: list[Transitions]) -> dict[str, Any]:
    """The notes and the counts of dropped rows, over all imports. Parts with the same account are of one import."""
    accounts = {repr(part.metadata): part.metadata for part in parts if "dropped" in part.metadata}.values()
    if len(accounts) < 2:
        return {}
    dropped = sum((Counter(account["dropped"]) for account in accounts), Counter())
    notes = dict.fromkeys(note for account in accounts for note in account.get("notes", ()))
    return {"dropped": dict(dropped), "notes": list(notes)}


def _with_actions_in_one_order(parts: list[Transitions]) -> list[Transitions]:
    wanted = next(filter(None, map(action_parts, parts)), ())

    def reordered(part: Transitions) -> Transitions:
        if isinstance(order := order_of_parts(action_parts(part), wanted), slice):
            return part
        space = part.action_space
        if isinstance(space, spaces.Box):
            space = spaces.Box(space.low[order], space.high[order], dtype=space.low.dtype.type)
        elif isinstance(space, spaces.MultiDiscrete):
            space = spaces.MultiDiscrete(space.nvec[order], start=space.start[order])
        metadata = part.metadata | {"action_names": list(wanted)}
        return part.replace(actions=part.actions[:, order], action_space=space, metadata=metadata, problem=None)

    return list(map(reordered, parts))


def _with_shared_action_labels(parts: list[Transitions]) -> list[Transitions]:
    labelled = [part for part in parts if part.action_labels]
    numberings = {(part.action_labels, _first_action(part)) for part in labelled}
    if len(labelled) < len(parts) and (len(numberings) > 1 or _numbers_are_arbitrary(labelled)):
        doses = Names(actions=tuple(label for part in labelled for label in part.action_labels or ())).doses
        parts = [part if part.action_labels else _with_doses_as_labels(part, doses) for part in parts]
    elif len(numberings) < 2:
        return parts
    labels, codes = _united([part.action_labels or () for part in parts])
    return [
        part.replace(
            actions=code[part.actions - _first_action(part)],
            action_space=spaces.Discrete(len(labels)),
            action_labels=labels,
            problem=None,
        )
        for part, code in zip(parts, codes, strict=True)
    ]


def _with_doses_as_labels(part: Transitions, spellings: dict[float, str]) -> Transitions:
    """Beside labels that are all numbers, a part that has none holds the amounts themselves."""
    if not spellings or not isinstance(part.action_space, spaces.Discrete):
        raise LowDataError("One dataset labels its actions, and another does not; give that one action_labels=.")
    doses, places = np.unique(part.actions, return_inverse=True)
    labels = [spellings.get(dose, str(dose)) for dose in doses.tolist()] or list(spellings.values())
    return part.replace(actions=places, action_space=spaces.Discrete(len(labels)), action_labels=labels, problem=None)


def _numbers_are_arbitrary(labelled: list[Transitions]) -> bool:
    """A system's numbers mean the same without their labels. A table's are only places in a list."""
    return any(part.problem is None for part in labelled)


def _first_action(part: Transitions) -> int:
    return int(getattr(part.action_space, "start", 0))


def _with_shared_state_labels(parts: list[Transitions]) -> list[Transitions]:
    """The parts with one numbering, where the state is a single labelled column."""
    stated = [part.metadata.get("observation_labels", {}) for part in parts]
    numbered = all(isinstance(part.observation_space, spaces.Discrete) for part in parts)
    if not numbered or all(labels == stated[0] for labels in stated):
        return parts
    if not all(stated):
        if _numbers_are_arbitrary([part for part, labels in zip(parts, stated, strict=True) if labels]):
            raise LowDataError("One dataset's states are labels, and another's are numbers; load both with labels.")
        return parts
    labels, codes = _united([next(iter(labels.values())) for labels in stated])
    return [
        part.replace(
            observations=code[part.observations],
            next_observations=code[part.next_observations],
            observation_space=spaces.Discrete(len(labels)),
            metadata=part.metadata | {"observation_labels": {next(iter(stated[0])): labels}},
            problem=None,
        )
        for part, code in zip(parts, codes, strict=True)
    ]


def _with_shared_columns(parts: list[Transitions]) -> list[Transitions]:
    """The parts with their named columns in one order. A label's column, as "site=B", is 0 in a part without it."""
    stated = [part.observation_names or () for part in parts]
    if not all(stated) or not all(isinstance(part.observation_space, spaces.Box) for part in parts):
        return parts
    if len(set(stated)) == 1:
        return parts
    if len(set(map(_variables, stated))) > 1:
        raise LowDataError(
            f"The datasets have different columns: {' and '.join(map(str, dict.fromkeys(stated)))}. If they mean the "
            "same, give them one list with replace(observation_names=)."
        )
    names, places = _united(stated)
    levels: dict[str, list[str]] = {}
    for variable, _, label in (name.partition("=") for name in names if "=" in name):
        levels.setdefault(variable, []).append(label)
    return [
        part.replace(
            observations=_spread(part.observations, place, len(names)),
            next_observations=_spread(part.next_observations, place, len(names)),
            observation_space=spaces.Box(-np.inf, np.inf, (len(names),), np.float64),
            observation_names=names,
            metadata=part.metadata | ({"observation_labels": levels} if levels else {}),
            problem=None,
        )
        for part, place in zip(parts, places, strict=True)
    ]


def _variables(names: Sequence[str]) -> frozenset[str]:
    return frozenset(label_key(name.partition("=")[0]) for name in names if not name.endswith(MISSING))


def _united(lists: Sequence[Sequence[str]]) -> tuple[list[str], list[Array]]:
    """All labels in the order that they first come, and for each list the numbers of its own among them."""
    spellings: dict[str, str] = {}
    for labels in lists:
        for label in labels:
            spellings.setdefault(label_key(label), label)
    numbers = {key: number for number, key in enumerate(spellings)}
    return list(spellings.values()), [np.array([numbers[label_key(label)] for label in labels]) for labels in lists]


def _spread(states: Array, places: Array, width: int) -> Array:
    spread = np.zeros((len(states), width), np.result_type(states, np.float32))
    spread[:, places] = states.reshape(len(states), len(places))
    return spread


def _fitted(part: Transitions, name: str, like: Transitions) -> Column:
    """A part's column in the shape that `like` has, where (n,) meets (n, 1)."""
    column, model = getattr(part, name), getattr(like, name)
    return column.reshape(len(part), *model.shape[1:]) if isinstance(model, np.ndarray) else column


def _shared_space(kind: str, given: list[Space]) -> Space:
    """One space that holds the values of all."""
    shared = given[0]
    for space in given[1:]:
        if space == shared:
            continue
        if isinstance(shared, spaces.Discrete) and isinstance(space, spaces.Discrete):
            start = min(shared.start, space.start)
            shared = spaces.Discrete(max(shared.start + shared.n, space.start + space.n) - start, start=start)
        elif (
            isinstance(shared, spaces.Box)
            and isinstance(space, spaces.Box)
            and (np.squeeze(shared.low).shape == np.squeeze(space.low).shape)
        ):
            low = np.minimum(shared.low, space.low.reshape(shared.shape))
            high = np.maximum(shared.high, space.high.reshape(shared.shape))
            shared = spaces.Box(np.asarray(low), np.asarray(high), dtype=low.dtype.type)
        else:
            raise LowDataError(f"The datasets have different {kind} spaces: {shared} and {space}.")
    return shared
