"""D4RL's files: flat columns, with or without next observations."""

from typing import Any

import numpy as np

from lowdata_gym.core import Space, Transitions, counting_number
from lowdata_gym.data.formats import steps
from lowdata_gym.data.hdf5.access import named


def recognises(file: Any) -> bool:
    return {"observations", "actions", "rewards", "terminals"} <= set(file)


def read(
    file: Any,
    observation_space: Space | None = None,
    action_space: Space | None = None,
    max_episode_steps: int | None = None,
) -> Transitions:
    """`max_episode_steps` cuts the episodes of a file that has no timeouts. `metadata/*` is not read."""
    account, present = steps.Account("D4RL"), set(file)
    made = {name: named(file, name) for name in ("observations", "actions", "rewards")}
    made["terminations"] = terminations = steps.flags(named(file, "terminals"))
    made["infos"] = account.aligned(named(file, "infos"), len(terminations)) if "infos" in present else {}
    timeouts = steps.flags(named(file, "timeouts")) if "timeouts" in present else np.zeros_like(terminations)
    if max_episode_steps is not None:
        place = steps.positions(np.roll(terminations | timeouts, 1))
        timeouts |= (place + 1) % counting_number("max_episode_steps", max_episode_steps) == 0
    if "next_observations" in present:
        made |= {"next_observations": named(file, "next_observations"), "truncations": timeouts}
    else:
        if "timeouts" not in present and max_episode_steps is None:
            account.note("The file has no timeouts, so only terminals end episodes; see max_episode_steps=.")
        made = steps.paired(made, timeouts, account)
    return steps.transitions(made, account, observation_space, action_space)
