"""Transitions from a table with a row for each subject, and columns for each stage."""

from collections.abc import Sequence

import numpy as np

from lowdata_gym.core import Array, LowDataError, Space
from lowdata_gym.data.formats.steps import Account
from lowdata_gym.data.formats.table import values
from lowdata_gym.data.formats.table.cells import Cells
from lowdata_gym.data.formats.table.options import Options
from lowdata_gym.data.formats.table.roles import Roles
from lowdata_gym.data.formats.table.rows import Read, complete
from lowdata_gym.data.formats.table.values import blank

_BLANK_ACTION = (
    "is blank, and the subject has a later outcome. Give blank_action='no-decision' if such subjects had no further "
    "stage, 'repeat' if their last action went on, or 'drop' if it is unknown"
)


def read(cells: Cells, stages: Sequence[Roles], options: Options, account: Account) -> Read:
    """Each subject's stages in turn. Arrays are by subject and stage until the end."""
    count, horizon = len(cells.frame), len(stages)
    decisions = [t for t, stage in enumerate(stages) if stage["actions"]]
    in_force = np.searchsorted(decisions, np.arange(horizon), side="right") - 1
    decided, action_space = values.actions(
        cells, [stages[t]["actions"] for t in decisions], options.action_space, account
    )
    for t, block in zip(decisions, decided, strict=True):
        values.require_some(block, stages[t]["actions"][0], "actions")
    rewards = np.column_stack([_rewards(cells, stage, account) for stage in stages])
    has_outcome = ~np.isnan(rewards) & [bool(stage["rewards"] or stage["costs"]) for stage in stages]
    probabilities = _probabilities(cells, stages, decisions, decided, action_space)

    # A subject is present up to the last stage with an action or an outcome.
    recorded = has_outcome.copy()
    recorded[:, decisions] |= ~np.column_stack(list(map(blank, decided)))
    present = np.logical_or.accumulate(recorded[:, ::-1], axis=1)[:, ::-1]
    present[:, 0] = True
    ends = np.broadcast_to(np.arange(horizon) == horizon - 1, present.shape).copy()
    for k, t in list(enumerate(decisions))[1:]:
        skipped = blank(decided[k]) & present[:, t]
        if options.blank_action is None:
            cells.refuse(stages[t]["actions"][0], skipped, _BLANK_ACTION)
        elif options.blank_action == "repeat":
            decided[k] = np.where(skipped[:, None], decided[k - 1], decided[k])
            if probabilities is not None:
                probabilities[skipped, t] = 1
        elif options.blank_action == "no-decision":
            finished = skipped & np.all([blank(later) for later in decided[k:]], axis=0)
            rewards[finished, t - 1] += rewards[finished, t:].sum(axis=1)
            present[finished, t:] = False
            ends[finished, t - 1] = True

    states, reached, space = _states(cells, stages, decisions, decided, present, has_outcome, options, account)
    table = {
        "observations": states,
        "actions": np.stack([decided[k] for k in in_force], axis=1),
        "rewards": rewards[..., None],
        "next_observations": reached,
        "terminations": ends,
        "truncations": np.zeros_like(ends),
        "timesteps": np.tile(np.arange(horizon), (count, 1)),
    }
    if probabilities is not None:
        table["probabilities"] = probabilities[..., None]
    table = {name: block.reshape(count * horizon, *block.shape[2:]) for name, block in table.items()}
    if early := int((~(present & ends & ~np.isnan(rewards)).any(axis=1)).sum()) * (horizon > 1):
        account.note(f"{early:,} of {count:,} subjects have no last outcome, and count as dropouts.")
    kept = complete(table, present.ravel(), account)
    return Read(table, kept, np.arange(count).repeat(horizon), space, action_space)


def _rewards(cells: Cells, stage: Roles, account: Account) -> Array:
    if stage["rewards"] or stage["costs"]:
        return values.rewards(cells, stage, account)[:, 0].astype(np.float64)
    return np.zeros(len(cells.frame))


def _probabilities(
    cells: Cells, stages: Sequence[Roles], decisions: list[int], decided: list[Array], space: Space
) -> Array | None:
    """By subject and stage; 1 where there is no decision."""
    stated = [t for t, stage in enumerate(stages) if stage["probabilities"]]
    if not stated:
        return None
    if stated != decisions:
        raise LowDataError("Give probabilities for each of the stages that has actions, and for no other.")
    found = np.ones((len(cells.frame), len(stages)))
    for t, actions in zip(decisions, decided, strict=True):
        found[:, t] = values.probabilities(cells, stages[t]["probabilities"][0], actions, space)[:, 0]
    return found


def _states(
    cells: Cells,
    stages: Sequence[Roles],
    decisions: list[int],
    decided: list[Array],
    present: Array,
    has_outcome: Array,
    options: Options,
    account: Account,
) -> tuple[Array, Array, Space]:
    """The states and next states by subject and stage. A column is 0 until the stage from which it exists."""
    keep = options.missing != "drop"
    if len(stages) == 1:
        found, space = values.states(cells, stages[0], options.observation_space, keep, account)
        return found[0][:, None], found[0][:, None].copy(), space
    metadata = account.metadata
    first_stages: dict[str, int] = {}
    parts: list[tuple[int, values.Covariate]] = []
    unseen = np.zeros_like(present)  # subjects who left before a stage's covariates were measured
    for t, stage in enumerate(stages):
        if t - 1 in decisions:
            parts += [(t, part) for part in _earlier_action(stages[t - 1], decided[decisions.index(t - 1)], account)]
            first_stages |= dict.fromkeys(stages[t - 1]["actions"], t)
        fresh = [name for name in stage["observations"] if name not in first_stages]
        parts += [(t, values.covariate(cells, [name], keep, account)) for name in fresh]
        first_stages |= dict.fromkeys(fresh, t)
        if t and fresh:
            unseen[:, t] = ~present[:, t] & np.all([cells.gaps(name) for name in fresh], axis=0)
    metadata["observation_names"] = [name for _, part in parts for name in part.names]
    metadata["first_stages"] = {name: t for name, t in first_stages.items() if t}
    metadata["repeated_actions"] = [
        [t, name]
        for t in range(len(stages))
        if t not in decisions
        for name in stages[max(d for d in decisions if d < t)]["actions"][:1]
        if decided[0].shape[1] == 1
    ]
    whole = np.hstack([part.blocks[0] for _, part in parts]).astype(np.float64)
    exists = np.array([t for t, part in parts for _ in part.names]) <= np.arange(len(stages))[:, None]
    states = np.where(exists, whole[:, None], 0.0)
    reached = np.concatenate([states[:, 1:], states[:, -1:]], axis=1)
    # A row that earned nothing, and whose next state was never seen, has nothing to tell.
    reached[:, :-1][unseen[:, 1:] & ~has_outcome[:, :-1]] = np.nan
    space = values.space_for(cells, metadata["observation_names"], [whole], options.observation_space or "continuous")
    return states, reached, space


def _earlier_action(stage: Roles, actions: Array, account: Account) -> list[values.Covariate]:
    """A stage's action, as a part of the later states."""
    names, labels = stage["actions"], account.metadata.get("action_labels")
    if labels is None:
        spread = names if len(names) == actions.shape[1] else [f"{names[0]}[{i}]" for i in range(actions.shape[1])]
        return [values.Covariate(spread, [actions])]
    offered = np.unique(actions[~blank(actions)]).astype(int)
    account.metadata.setdefault("observation_labels", {})[names[0]] = [labels[code] for code in offered]
    flags = np.where(np.isnan(actions), np.nan, actions == offered)
    return [values.Covariate([f"{names[0]}={labels[code]}" for code in offered], [flags])]
