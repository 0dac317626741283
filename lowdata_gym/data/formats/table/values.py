"""The states and actions of a table, and the spaces that they suggest."""

import re
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from lowdata_gym.core import Array, LowDataError, Space, columns
from lowdata_gym.core.names import label_key
from lowdata_gym.data.formats.steps import Account
from lowdata_gym.data.formats.table.cells import Cells
from lowdata_gym.data.formats.table.roles import normal

_MOST_LABELS = 1000


def states(
    cells: Cells, present: list[str], following: list[str], declared: Any, account: Account
) -> tuple[list[Array], Space]:
    """The states and, if the table has them, the next states: shape (n, d), NaN where missing."""
    if not present:
        account.note("No column is the state, so this is read as a bandit log; name one with observations=.")
        return [np.zeros((len(cells.frame), 1))] * 2, spaces.Discrete(1)
    sides: list[list[Array]] = [[], []] if following else [[]]
    worded = [name for name in present if cells.is_labels(name)]
    if worded and following and len(following) != len(present):
        raise LowDataError(f"The state has {len(present)} columns and the next state {len(following)}.")
    for side, names in zip(sides, (present, following), strict=False):
        for i, name in enumerate(names):
            if not worded or present[i] not in worded:
                side.append(cells.numbers(name))
                continue
            labels = _labels_of(cells, [present[i], *following[i : i + 1]])
            codes = cells.labels(name, labels)[0][:, None]
            account.metadata.setdefault("observation_labels", {})[present[i]] = labels
            side.append(
                codes if len(present) == 1 else np.where(np.isnan(codes), np.nan, codes == np.arange(len(labels)))
            )
    for name, labels in account.metadata.get("observation_labels", {}).items():
        how = "numbered from 0" if len(present) == 1 else "one column of 0 or 1 each"
        account.note(f"The labels in {name!r} are {how}: {', '.join(labels)}.")
    found = list(map(_beside, sides))
    if found[0].shape != found[-1].shape:
        raise LowDataError(f"The state has {found[0].shape[1]} numbers and the next state {found[-1].shape[1]}.")
    if declared is None and len(present) == 1 and (worded or _numbered_states(present[0], found)):
        account.note(
            f"{present[0]!r} is taken to name states; if it measures them, give observation_space='continuous'."
        )
        declared = "discrete"
    return found, _space(cells, present, found, declared or "continuous")


def actions(cells: Cells, names: list[str], declared: Any, bandit: bool, account: Account) -> tuple[Array, Space]:
    """The actions: shape (n, d), NaN where missing."""
    listed = [str(label) for label in declared] if isinstance(declared, list | tuple) else None
    if len(names) == 1 and (listed or cells.is_labels(names[0])):
        codes, labels = cells.labels(names[0], listed)
        account.metadata["action_labels"] = labels
        if not listed:
            numbering = ", ".join(f"{i} = {label}" for i, label in enumerate(labels[:20]))
            account.note(f"The actions are guessed to be {numbering}; declare them with action_space=[labels].")
        return codes[:, None], declared if isinstance(declared, spaces.Discrete) else spaces.Discrete(len(labels))
    found = _beside([cells.numbers(name) for name in names])
    if declared is not None:
        return found, _space(cells, names, [found], declared)
    few = bandit or np.fmax.reduce(np.abs(found), axis=None, initial=0) < _MOST_LABELS
    space = _space(cells, names, [found], "discrete" if found.shape[1] == 1 and few and _whole(found) else "continuous")
    account.note(f"The action space is guessed to be {space}; declare it with action_space=.")
    return found, space


def in_space(space: Space, block: Array) -> Any:
    """Rows of numbers with nothing missing, as a column of `space`."""
    if members := columns.members(space):
        ends = np.cumsum([_width(member) for member in members.values()])
        return columns.assemble(space, map(in_space, members.values(), np.split(block, ends[:-1], axis=1)))
    exact = block if isinstance(space, spaces.Box) and space.low.dtype.kind == "f" else block.astype(space.dtype)
    return exact.reshape(len(block), *(space.shape or ()))


def _space(cells: Cells, names: list[str], blocks: list[Array], declared: Any) -> Space:
    block = blocks[0]
    if isinstance(declared, str):
        if declared == "continuous":
            return columns.space_of(*blocks)
        ends = (extreme.reduce(part, axis=0, initial=0) for part in blocks for extreme in (np.fmin, np.fmax))
        known = np.nan_to_num(list(ends), posinf=0, neginf=0).astype(np.int64)
        axes = list(map(columns.space_of, known.T))
        declared = axes[0] if len(axes) == 1 else spaces.Tuple(axes)
    if not isinstance(declared, spaces.Space) or _width(declared) != block.shape[1]:
        raise LowDataError(f"{', '.join(names)} hold {block.shape[1]} numbers a row, which does not fit {declared!r}.")
    outside = np.zeros(len(block), bool)
    for part in blocks:
        if not isinstance(declared, spaces.Box | spaces.Dict | spaces.Tuple):
            outside |= (part > np.floor(part)).any(axis=1)
        if isinstance(declared, spaces.Discrete):
            outside |= (part[:, 0] < declared.start) | (part[:, 0] >= declared.start + declared.n)
    cells.refuse(names[0], pd.Series(outside, cells.frame.index), f"is outside {declared}")
    return declared


def _beside(blocks: list[Array]) -> Array:
    """Columns side by side. They stay column by column in memory, as they came, which saves a slow shuffle."""
    return np.concatenate([block.T for block in blocks]).T


def _width(space: Space) -> int:
    return sum(map(_width, columns.members(space).values())) or int(np.prod(space.shape or ()))


def _whole(block: Array) -> bool:
    return not (block > np.floor(block)).any()


def _numbered_states(name: str, blocks: list[Array]) -> bool:
    """Whether one column, plainly called the state, holds whole numbers that recur."""
    block = blocks[0]
    plain = re.fullmatch("state|s|obs|observations?|state_(id|index)", normal(name))
    return bool(
        plain and block.shape[1] == 1 and all(map(_whole, blocks)) and 2 * len(pd.unique(block[:, 0])) <= len(block)
    )


def _labels_of(cells: Cells, names: list[str]) -> list[str]:
    spellings = {label_key(label): label for name in names for label in cells.labels(name)[1]}
    if len(spellings) > _MOST_LABELS:
        raise LowDataError(f"{names[0]!r} has {len(spellings):,} different labels, and the limit is {_MOST_LABELS:,}.")
    return [spellings[key] for key in sorted(spellings)]
