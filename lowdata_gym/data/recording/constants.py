"""Infos that are the same on long runs of rows. The journal's settings hold them, so a step costs nothing more."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lowdata_gym.data.blocks import Block

Start = Sequence[Any]
"""A row, and the value from there on; None for no value."""


def with_constants(blocks: Iterable[Block], constants: Mapping[str, Sequence[Start]]) -> Iterator[Block]:
    """The blocks, with each named info filled in on the rows that lack it."""
    at = 0
    for block in blocks:
        rows = at + np.arange(len(block["rewards"]))
        at += len(rows)
        for name, starts in constants.items():
            first_rows, values = zip((0, None), *starts, strict=True)
            run = np.searchsorted(first_rows, rows, side="right") - 1
            column = np.ma.MaskedArray([value or 0 for value in values], [value is None for value in values])[run]
            if column.mask.all():
                continue
            if (stored := block["infos"].get(name)) is not None:
                column = np.ma.where(np.ma.getmaskarray(stored), column, stored)
            block["infos"][name] = column if np.ma.is_masked(column) else column.data
        yield block
