"""What every shape of table ends as: candidate transitions, of which those that lack nothing are kept."""

from typing import Any, NamedTuple

import numpy as np

from lowdata_gym.core import Array, Space, Transitions, columns
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.transitions import PROBABILITY
from lowdata_gym.data.formats import steps
from lowdata_gym.data.formats.table.cells import Cells
from lowdata_gym.data.formats.table.values import blank, in_space

Rows = Array | slice
Table = dict[str, Array]
"""The columns of `Transitions` by name. Values are blocks of shape (n, d), with NaN where one is missing."""

_WORDS = {"observations": "state", "actions": "action", "rewards": "reward", "next_observations": "next state"}


class Read(NamedTuple):
    """Candidate transitions, a mask of those to keep, the row of the file that each came from, and the spaces."""

    table: Table
    kept: Array
    sources: Rows
    observation_space: Space
    action_space: Space


def complete(table: Table, wanted: Array, account: steps.Account) -> Array:
    """The wanted rows that lack nothing. The others are counted. A terminated row needs no next state."""
    repeated = table["terminations"] & blank(table["next_observations"])
    if repeated.any():
        table["next_observations"][repeated] = table["observations"][repeated]
    for name, word in _WORDS.items():
        lacking = wanted & blank(table[name])
        advice = "; to keep such rows, give missing='keep'" if name == "observations" else ""
        account.drop(lacking, f"the {word} is missing", advice)
        wanted = wanted & ~lacking
    account.repeated_states(repeated & wanted)
    table["truncations"] = table["truncations"] | (wanted & ~np.roll(wanted, -1) & ~table["terminations"])
    return wanted


def rows_of(table: Table, rows: Rows) -> Table:
    """Some rows of blocks that lie column by column, taken so."""
    return {
        name: block[rows] if isinstance(rows, slice) else block.T.take(rows, axis=-1).T for name, block in table.items()
    }


def transitions(read: Read, cells: Cells, used: set[str], account: steps.Account) -> Transitions:
    """The kept rows, with the columns that are not `used` as infos."""
    made: dict[str, Any] = read.table
    sources = read.sources
    if not read.kept.any():
        raise LowDataError(f"No transition is left of {len(cells.frame):,} rows. {' '.join(account.metadata['notes'])}")
    if not read.kept.all():
        made = rows_of(made, np.flatnonzero(read.kept))
        sources = np.arange(len(cells.frame))[sources][read.kept]
    for name in ("observations", "next_observations"):
        made[name] = in_space(read.observation_space, made[name])
    made["actions"] = in_space(read.action_space, made["actions"])
    account.metadata["table_rows"] = len(cells.frame)
    made["infos"] = _infos(cells, used, sources)
    made = columns.apply(columns.handed_over, made)
    return steps.transitions(made, account, read.observation_space, read.action_space)


def _infos(cells: Cells, used: set[str], rows: Rows) -> dict[str, Array]:
    """Every other named column: numbers or text, masked where blank."""
    infos: dict[str, Array] = {}
    for name in cells.frame.columns.drop_duplicates(keep=False):
        if name and name not in used and not name.startswith("Unnamed: "):
            column, gaps = cells.as_it_is(name, rows)
            infos[f"table_{name}" if name == PROBABILITY else name] = (
                np.ma.MaskedArray(column, gaps) if gaps.any() else column
            )
    return infos
