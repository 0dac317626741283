"""Some consecutive rows, as they pass between a journal and a file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lowdata_gym.core import columns
from lowdata_gym.core.infos import join_infos
from lowdata_gym.data.header import Header

Block = dict[str, Any]
"""The columns and infos of `Transitions`, by name."""


def empty_block(header: Header) -> Block:
    """A block of no rows."""
    states = columns.stack(header.observation_space, [])
    return {
        "observations": states,
        "actions": columns.stack(header.action_space, []),
        "rewards": np.zeros(0),
        "next_observations": states,
        "terminations": np.zeros(0, bool),
        "truncations": np.zeros(0, bool),
        "timesteps": np.zeros(0, np.int64),
        "infos": {},
    }


def join_blocks(parts: Sequence[Mapping[str, Any]]) -> Block:
    """Blocks one after another."""
    joined = {name: columns.join([part[name] for part in parts]) for name in parts[0] if name != "infos"}
    infos = join_infos([part["infos"] for part in parts], [len(part["rewards"]) for part in parts])
    return joined | {"infos": infos}
