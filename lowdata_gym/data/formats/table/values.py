"""The states, actions and rewards of a table, and the spaces that they suggest."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from gymnasium import spaces

from lowdata_gym.core import Array, LowDataError, Space, columns
from lowdata_gym.core.names import MISSING
from lowdata_gym.data.formats.steps import Account
from lowdata_gym.data.formats.table.cells import Cells, spelt_once, undeclared
from lowdata_gym.data.formats.table.numerals import NUMBER
from lowdata_gym.data.formats.table.roles import Roles, normal

_MOST_LABELS = 1000  # of a covariate that takes a column for each; and of whole numbers that pass for actions


class Covariate(NamedTuple):
    """A column as numbers, NaN where missing: for the state and, if the table has it, the next state."""

    names: list[str]
    blocks: list[Array]


def covariate(
    cells: Cells, sides: Sequence[str], keep_missing: bool, account: Account, alone: bool = False
) -> Covariate:
    """The column `sides[0]`, and any partner of it. Labels are numbered if it is `alone`, and else spread out."""
    name = sides[0]
    if cells.is_labels(name):
        found = _labelled(cells, sides, account, alone)
    else:
        blocks = [cells.numbers(side) for side in sides]
        width = blocks[0].shape[1]
        found = Covariate([name] if width == 1 else [f"{name}[{i}]" for i in range(width)], blocks)
        if name in cells.values:
            account.metadata.setdefault("observation_values", {})[name] = cells.values[name]
    gaps = [blank(block) for block in found.blocks] if keep_missing else []
    if not any(gap.any() for gap in gaps):
        return found
    if gaps[0].all():
        raise LowDataError(f"The column {name!r} is blank on every row; leave it out.")
    typical = 0 if cells.is_labels(name) else np.median(found.blocks[0][~gaps[0]], axis=0)
    account.note(f"{name!r} is missing on {gaps[0].sum():,} rows. They are kept, and marked in {name + MISSING!r}.")
    marked = [np.c_[np.where(gap[:, None], typical, block), gap] for block, gap in zip(found.blocks, gaps, strict=True)]
    return Covariate([*found.names, name + MISSING], marked)


def _labels_of(cells: Cells, names: Sequence[str]) -> list[str]:
    """The labels in some columns, in order, with one spelling of each."""
    return spelt_once(label for name in names for label in cells.labels(name)[1])


def _labelled(cells: Cells, sides: Sequence[str], account: Account, alone: bool) -> Covariate:
    name = sides[0]
    labels = _labels_of(cells, sides)
    if len(labels) > _MOST_LABELS and not alone:
        raise LowDataError(f"{name!r} has {len(labels):,} labels, and the limit beside other columns is 1,000.")
    account.metadata.setdefault("observation_labels", {})[name] = labels
    how = "numbered from 0" if alone else "one column of 0 or 1 each"
    more = ", …" if len(labels) > 20 else ""
    account.note(f"The labels in {name!r} are {how}: {', '.join(labels[:20])}{more}.")
    codes = [cells.labels(side, labels)[0][:, None] for side in sides]
    if alone:
        return Covariate([name], codes)
    flags = [np.where(np.isnan(code), np.nan, code == np.arange(len(labels))) for code in codes]
    return Covariate([f"{name}={label}" for label in labels], flags)


def states(
    cells: Cells, roles: Roles, declared: Any, keep_missing: bool, account: Account
) -> tuple[list[Array], Space]:
    """The states and, if the table has them, the next states: shape (n, d), NaN where missing."""
    present, following = roles["observations"], roles["next_observations"]
    if not present:
        account.note("No column is the state, so this is read as a bandit log; name one with observations=.")
        return [np.zeros((len(cells.frame), 1))] * 2, spaces.Discrete(1)
    paired = len(following) == len(present)
    if following and not paired and (keep_missing or any(map(cells.is_labels, present))):
        raise LowDataError(f"The state has {len(present)} columns and the next state {len(following)}.")
    alone = len(present) == 1 and not (keep_missing and cells.gaps(present[0]).any())
    parts = [
        covariate(cells, [name, following[i]] if paired else [name], keep_missing, account, alone)
        for i, name in enumerate(present)
    ]
    account.metadata["observation_names"] = [name for part in parts for name in part.names]
    found = [beside(blocks) for blocks in zip(*(part.blocks for part in parts), strict=True)]
    if following and not paired:
        found.append(beside([cells.numbers(name) for name in following]))
    if found[0].shape != found[-1].shape:
        raise LowDataError(f"The state has {found[0].shape[1]} numbers and the next state {found[-1].shape[1]}.")
    if declared is None and alone and (cells.is_labels(present[0]) or _numbered_states(present[0], found)):
        account.note(
            f"{present[0]!r} is taken to name states; if it measures them, give observation_space='continuous'."
        )
        declared = "discrete"
    return found, space_for(cells, present, found, declared or "continuous")


def actions(
    cells: Cells, stages: list[list[str]], declared: Any, account: Account, bandit: bool = False
) -> tuple[list[Array], Space]:
    """The actions in the columns of each stage, shape (n, d) with NaN where missing, and their one space."""
    names = [name for stage in stages for name in stage]
    listed = list(map(_as_label, declared)) if isinstance(declared, list | tuple) else None
    if len(names) == len(stages) and (listed or any(map(cells.is_labels, names))):
        labels = listed or _action_labels(cells, names, account)
        account.metadata["action_labels"] = labels
        if all(re.fullmatch(NUMBER, label) for label in labels):
            account.note(
                f"The actions are numbered {_numbering(labels)}. In a policy, write a label as text, such as "
                f"{labels[-1]!r}: a number may be read as a place in this list."
            )
        codes = [_action_codes(cells, name, labels)[:, None] for name in names]
        return codes, declared if isinstance(declared, spaces.Discrete) else spaces.Discrete(len(labels))
    found = [beside([cells.numbers(name) for name in stage]) for stage in stages]
    if len({block.shape[1] for block in found}) > 1:
        raise LowDataError(f"The actions of the stages, {stages}, differ in their number of columns.")
    if 1 < len(stages[0]) == found[0].shape[1]:
        account.metadata["action_names"] = list(stages[0])
    if declared is not None:
        return found, space_for(cells, names, found, declared)
    few = bandit or all(np.fmax.reduce(np.abs(block), axis=None, initial=0) < _MOST_LABELS for block in found)
    discrete = found[0].shape[1] == 1 and few and all(map(is_whole, found))
    space = _discrete_space(found) if discrete else columns.space_of(*found)
    account.note(f"The action space is guessed to be {space}; declare it with action_space=.")
    return found, space


def _action_labels(cells: Cells, names: list[str], account: Account) -> list[str]:
    labels = _labels_of(cells, names)
    marks = sorted({mark for name in names for mark in cells.missing_marks(name)})
    if marks and (len(labels) == 1 or ("-" in marks and "+" in labels)):
        raise LowDataError(
            f"{names[0]!r} holds {', '.join(labels[:20])} and {marks[0]}, which may be an action or mean that it is "
            "missing; list all the actions in action_space=[labels]."
        )
    account.note(f"The actions are guessed to be {_numbering(labels)}; declare them with action_space=[labels].")
    return labels


def _as_label(declared: object) -> str:
    return str(declared).removesuffix(".0") if isinstance(declared, float | np.floating) else str(declared)


def _numbering(labels: list[str]) -> str:
    return ", ".join(f"{i} = {label}" for i, label in enumerate(labels[:20]))


def _action_codes(cells: Cells, name: str, labels: list[str]) -> Array:
    """Each cell's number among the labels, NaN if missing. Doses match by value, so 5.0 is 5 and 2,5 is 2.5."""
    doses = pd.Index([float(label) if re.fullmatch(NUMBER, label) else np.nan for label in labels])
    are_doses = np.isfinite(doses).all() and doses.is_unique
    if not are_doses or name in cells.values or cells.is_labels(name):
        return cells.labels(name, labels)[0]
    given = cells.numbers(name)
    codes = doses.astype(given.dtype).get_indexer(given[:, 0])
    cells.refuse(name, ((codes < 0) | (given.shape[1] > 1)) & ~cells.gaps(name), undeclared(labels))
    return np.where(codes < 0, np.nan, codes)


def rewards(cells: Cells, roles: Roles, account: Account) -> Array:
    """The rewards, or minus the costs: shape (n, 1), NaN where missing."""
    (name,) = roles["rewards"] or roles["costs"]
    if (block := cells.numbers(name)).shape[1] != 1:
        raise LowDataError(f"{name!r} holds {block.shape[1]} numbers a row; a reward is one.")
    require_some(block, name, "rewards")
    if not roles["costs"]:
        return block
    account.note(f"{name!r} is a cost, so the rewards, and every value, are minus it.")
    return 0.0 - block


def probabilities(cells: Cells, name: str, actions: Array, space: Space) -> Array:
    """Those of the logged actions, shape (n, 1)."""
    block = cells.numbers(name)[:, :1]
    valid = (block[:, 0] > 0) & (block[:, 0] <= (np.inf if isinstance(space, spaces.Box) else 1))
    cells.refuse(
        name, ~valid & ~blank(actions), "is no probability of an action that was taken, as above 0 and up to 1"
    )
    return block


def require_some(block: Array, name: str, role: str) -> None:
    """Raise for a column with no value."""
    if blank(block).all():
        raise LowDataError(f"The column {name!r} is blank on every row; name another with {role}=.")


def in_space(space: Space, block: Array) -> Any:
    """Rows of numbers with nothing missing, as a column of `space`."""
    if members := columns.members(space):
        ends = np.cumsum([columns.line_width(member) for member in members.values()])
        return columns.assemble(space, map(in_space, members.values(), np.split(block, ends[:-1], axis=1), strict=True))
    exact = block if isinstance(space, spaces.Box) and space.low.dtype.kind == "f" else block.astype(space.dtype)
    return exact.reshape(len(block), *(space.shape or ()))


def space_for(cells: Cells, names: list[str], blocks: list[Array], declared: Any) -> Space:
    """The `declared` space, or the "continuous" or "discrete" one of some blocks, once they are known to fit it."""
    block = blocks[0]
    if isinstance(declared, str):
        if declared == "continuous":
            return columns.space_of(*blocks)
        declared = _discrete_space(blocks)
    if not isinstance(declared, spaces.Space) or columns.line_width(declared) != block.shape[1]:
        raise LowDataError(f"{', '.join(names)} hold {block.shape[1]} numbers a row, which does not fit {declared!r}.")
    outside = np.zeros(len(block), bool)
    for part in blocks:
        if not isinstance(declared, spaces.Box | spaces.Dict | spaces.Tuple):
            outside |= (part > np.floor(part)).any(axis=1)
        if isinstance(declared, spaces.Discrete):
            outside |= (part[:, 0] < declared.start) | (part[:, 0] >= declared.start + declared.n)
    cells.refuse(names[0], outside, f"is outside {declared}")
    return declared


def _discrete_space(blocks: list[Array]) -> Space:
    lowest = [np.fmin.reduce(block, axis=0, initial=0) for block in blocks]
    highest = [np.fmax.reduce(block, axis=0, initial=0) for block in blocks]
    axes = [columns.space_of(ends) for ends in np.array(lowest + highest).astype(np.int64).T]
    return axes[0] if len(axes) == 1 else spaces.Tuple(axes)


def beside(blocks: Sequence[Array]) -> Array:
    """Columns side by side. They stay column by column in memory, as they came, which saves a slow shuffle."""
    return blocks[0] if len(blocks) == 1 else np.concatenate([block.T for block in blocks]).T


def blank(block: Array) -> Array:
    """The rows of a block that lack a number."""
    gaps = np.isnan(block.T)
    return np.asarray(gaps[0] if len(gaps) == 1 else gaps.any(axis=0))


def is_whole(numbers: Array) -> bool:
    """Whether all the numbers that are not missing are whole."""
    return not (numbers > np.floor(numbers)).any()


def _numbered_states(name: str, blocks: list[Array]) -> bool:
    """Whether one column, plainly called the state, holds whole numbers that recur."""
    block = blocks[0]
    plain = re.fullmatch("state|s|obs|observations?|state_(id|index)", normal(name))
    return bool(
        plain and block.shape[1] == 1 and all(map(is_whole, blocks)) and 2 * len(pd.unique(block[:, 0])) <= len(block)
    )
