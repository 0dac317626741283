"""D4RL's files: flat columns, with or without next observations."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from lowdata_gym.core import Array, LowDataError, Space, Transitions, counting_number
from lowdata_gym.data.formats import steps
from lowdata_gym.data.hdf5.access import named

KEYS = ("observations", "actions", "rewards", "terminals")


def recognises(file: Any) -> bool:
    return set(KEYS) <= set(file)


def read(
    file: Any,
    observation_space: Space | None = None,
    action_space: Space | None = None,
    max_episode_steps: int | None = None,
) -> Transitions:
    """`max_episode_steps` cuts the episodes of a file that has no timeouts. `metadata/*` is not read."""
    wanted = set(file) & {*KEYS, "timeouts", "next_observations", "infos"}
    return _transitions(
        {name: named(file, name) for name in wanted}, observation_space, action_space, max_episode_steps
    )


def read_npz(
    path: Path,
    observation_space: Space | None = None,
    action_space: Space | None = None,
    max_episode_steps: int | None = None,
) -> Transitions:
    """NumPy's archive of the same keys."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays: dict[str, Any] = {name: archive[name] for name in archive if not name.startswith("metadata")}
    except (ValueError, TypeError, zipfile.BadZipFile) as error:
        raise LowDataError(
            f"{path} is not an archive of plain arrays; a pickle in one is never run ({error})."
        ) from None
    if not recognises(arrays):
        raise LowDataError(f"{path} holds {', '.join(arrays) or 'nothing'}; expected D4RL's {', '.join(KEYS)}.")
    others = arrays.keys() - {*KEYS, "timeouts", "next_observations"}
    for name in sorted(others & {"truncations", "truncated", "truncateds", "dones", "next_obs"}):
        raise LowDataError(
            f"{path} holds {name!r}, which would be passed over; D4RL has timeouts and next_observations."
        )
    arrays["infos"] = {name.removeprefix("infos/"): arrays[name] for name in sorted(others)}
    return _transitions(arrays, observation_space, action_space, max_episode_steps)


def _transitions(
    arrays: dict[str, Any], observation_space: Space | None, action_space: Space | None, max_episode_steps: int | None
) -> Transitions:
    account = steps.Account("D4RL")
    made = {name: arrays[name] for name in ("observations", "actions", "rewards")}
    made["terminations"] = terminations = steps.flags(arrays["terminals"])
    made["infos"] = account.aligned(arrays.get("infos", {}), len(terminations))
    timeouts = steps.flags(arrays["timeouts"]) if "timeouts" in arrays else np.zeros_like(terminations)
    runs_on = _runs_on(terminations, timeouts)
    if max_episode_steps is not None:
        place = steps.positions(np.roll(terminations | timeouts, 1))
        timeouts |= (place + 1) % counting_number("max_episode_steps", max_episode_steps) == 0
    if runs_on:
        account.note("The episodes run on after a terminal row, as in a maze, so only a timeout begins a new one.")
        made["timesteps"] = steps.positions(np.roll(timeouts, 1))
    if "next_observations" in arrays:
        made |= {"next_observations": arrays["next_observations"], "truncations": timeouts}
    else:
        if "timeouts" not in arrays and max_episode_steps is None:
            account.note("The file has no timeouts, so only terminals end episodes; see max_episode_steps=.")
        made = steps.paired(made, timeouts, account)
    return steps.transitions(made, account, observation_space, action_space)


def _runs_on(terminations: Array, timeouts: Array) -> bool:
    """Whether terminals mark the rows spent at a goal: they come in runs, in a file whose episodes time out."""
    goes_on = np.flatnonzero((terminations & ~timeouts)[:-1])
    return bool(timeouts.any() and goes_on.size and terminations[goes_on + 1].mean() > 0.5)
