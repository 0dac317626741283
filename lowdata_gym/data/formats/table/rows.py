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
"""Positions in the table, or `slice(None)` for all its rows as they stand."""
Table = dict[str, Array]
"""The columns of `Transitions` by name. Values are blocks of shape (n, d), with NaN where one is missing.

Visits have no "next_observations" until the end, which saves a copy of every state. They have the mask "leads_on",
of the rows whose next state is on the row after.
"""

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
    gaps = {name: blank(table[name]) for name in _WORDS if name in table}
    if "leads_on" in table:
        gaps["next_observations"] = ~table["leads_on"] | np.roll(gaps["observations"], -1)
    repeated = table["terminations"] & gaps["next_observations"]
    gaps["next_observations"] &= ~repeated
    if "leads_on" in table:
        table["leads_on"] &= ~repeated
    elif repeated.any():
        table["next_observations"] = np.where(repeated[:, None], table["observations"], table["next_observations"])
    for name, word in _WORDS.items():
        lacking = wanted & gaps[name]
        advice = "; to keep such rows, give missing='keep'" if name == "observations" else ""
        account.drop(lacking, f"the {word} is missing", advice)
        wanted = wanted & ~lacking
    account.repeated_states(repeated & wanted)
    table["truncations"] = table["truncations"] | (wanted & ~np.roll(wanted, -1) & ~table["terminations"])
    return wanted


def select(table: Table, rows: Rows) -> None:
    """Keep some rows. Each block is replaced in turn, so that the next can have its memory."""
    if not isinstance(rows, slice):
        for name in table:
            table[name] = _taken(table[name], rows)


def _taken(block: Array, rows: Array) -> Array:
    return block.T.take(rows, axis=-1).T  # blocks lie column by column


def transitions(read: Read, cells: Cells, used: set[str], account: steps.Account) -> Transitions:
    """The kept rows, with the columns that are not `used` as infos."""
    made: dict[str, Any] = read.table
    sources = read.sources
    if not read.kept.any():
        raise LowDataError(f"No transition is left of {len(cells.frame):,} rows. {' '.join(account.metadata['notes'])}")
    kept = np.flatnonzero(read.kept)
    successors = {}
    if "leads_on" in made:
        successors["next_observations"] = _taken(made["observations"], kept + made.pop("leads_on")[kept])
    if not read.kept.all():
        select(made, kept)
        sources = kept if isinstance(sources, slice) else sources[kept]
    made |= successors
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
            key = f"table_{name}" if name == PROBABILITY else name
            infos[key] = np.ma.MaskedArray(column, gaps) if gaps.any() else column
    return infos
