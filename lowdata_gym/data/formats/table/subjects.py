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
    "is blank, and the subject has a later outcome. Give blank_action='no-decision' if such subjects had no "
    "decision to take, 'repeat' if their last action went on, or 'drop' if it is unknown"
)


def read(cells: Cells, stages: Sequence[Roles], options: Options, account: Account) -> Read:
    """Each subject's stages in turn. Arrays are by subject and stage until the end."""
    acted = [name for stage in stages for role in ("actions", "rewards", "costs") for name in stage[role]]
    idle = np.all([cells.gaps(name) for name in acted], axis=0)
    if not idle.all():  # a row of units, or a footnote, must not add labels or gaps to the others
        account.drop(idle, "the action is missing")
        cells.keep(~idle)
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
    ends = np.tile(np.arange(horizon) == horizon - 1, (count, 1))
    undecided: dict[int, Array] = {}
    for k, t in list(enumerate(decisions))[1:]:
        skipped = blank(decided[k])
        if options.blank_action is None:
            cells.refuse(stages[t]["actions"][0], skipped & present[:, t], _BLANK_ACTION)
        elif options.blank_action != "drop" and skipped.any():
            decided[k] = np.where(skipped[:, None], decided[k - 1], decided[k])
            if probabilities is not None:
                probabilities[skipped, t] = 1
            if options.blank_action == "no-decision":
                undecided[t] = skipped

    if horizon == 1:
        found, space = values.states(cells, stages[0], options.observation_space, options.missing != "drop", account)
        states, reached = found[0][:, None], found[0][:, None].copy()
    else:
        parts = _covariates(cells, stages, dict(zip(decisions, decided, strict=True)), undecided, options, account)
        whole = np.hstack([part.blocks[0] for _, part in parts]).astype(np.float64)
        space = values.space_for(cells, stages[0]["observations"], [whole], options.observation_space or "continuous")
        exists = np.array([t for t, part in parts for _ in part.names]) <= np.arange(horizon)[:, None]
        states = np.where(exists, whole[:, None], 0.0)
        reached = np.concatenate([states[:, 1:], states[:, -1:]], axis=1)
        for t, stage in list(enumerate(stages))[1:]:
            if stage["observations"]:  # a row that earned nothing, and whose next state was never seen, tells nothing
                unseen = np.all([cells.gaps(name) for name in stage["observations"]], axis=0)
                reached[unseen & ~present[:, t] & ~has_outcome[:, t - 1], t - 1] = np.nan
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
    early = np.count_nonzero(~present[:, -1] | np.isnan(rewards[:, -1]))
    if early and horizon > 1:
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


def _covariates(
    cells: Cells,
    stages: Sequence[Roles],
    decided: dict[int, Array],
    undecided: dict[int, Array],
    options: Options,
    account: Account,
) -> list[tuple[int, values.Covariate]]:
    """The parts of the state, each with the stage from which it exists. Their names go into the account."""
    first_stages: dict[str, int] = {}
    parts: list[tuple[int, values.Covariate]] = []
    repeated_actions = []
    for t, stage in enumerate(stages):
        if t - 1 in decided:
            last_action = stages[t - 1]["actions"]
            parts += [(t, part) for part in _earlier_action(stages[t - 1], decided[t - 1], account)]
            first_stages |= dict.fromkeys(last_action, t)
        fresh = [name for name in stage["observations"] if name not in first_stages]
        parts += [(t, values.covariate(cells, [name], options.missing != "drop", account)) for name in fresh]
        first_stages |= dict.fromkeys(fresh, t)
        if t in undecided:
            flag = f"no {stage['actions'][0]}"
            parts.append((t, values.Covariate([flag], [undecided[t][:, None]])))
            first_stages[flag] = t
            repeated_actions.append([t, last_action, flag])
        elif t not in decided:
            repeated_actions.append([t, last_action, None])
    account.metadata["observation_names"] = [name for _, part in parts for name in part.names]
    account.metadata["first_stages"] = {name: t for name, t in first_stages.items() if t}
    account.metadata["repeated_actions"] = repeated_actions
    return parts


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
