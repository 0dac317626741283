"""Transitions from a table with a row for each subject and visit: each runs from a row to the next."""

import numpy as np
import pandas as pd

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.data.formats import steps
from lowdata_gym.data.formats.table.options import Options
from lowdata_gym.data.formats.table.order import Order
from lowdata_gym.data.formats.table.roles import Roles
from lowdata_gym.data.formats.table.rows import Table, complete
from lowdata_gym.data.formats.table.values import blank

_FEWEST_REPEATING = 5  # subjects; fewer may have earned the same at every visit by chance


def paired(table: Table, ordered: Order, roles: Roles, options: Options, account: steps.Account) -> Array:
    """Give the rows of `table` their successors, end flags and steps. Returns those that are transitions."""
    no_action = blank(table["actions"])
    no_reward = blank(table["rewards"])
    idle = no_action & no_reward
    if roles["episode"]:
        _flag_last_rows_only(table, ordered.begins)
    flagged = table["terminations"] | table["truncations"]
    begins = _episode_beginnings(ordered.begins, idle, flagged, bool(roles["episode"]))
    ends = np.roll(begins, -1)
    if options.blank_action == "repeat":
        _repeat_actions(table, begins, ends & (idle | (options.reward_row in ("next", "end"))))
        no_action = blank(table["actions"])
    late = _on_next_row("action", no_action, begins, options.action_row)
    if late:
        account.drop(begins & ~no_action, "an action on a first row has no state before it")
        _from_next_row(table, ("actions", "probabilities"), ends, account)
        no_action = blank(table["actions"])
    if options.reward_row is None:
        _ask_about_one_outcome(table["rewards"][:, 0], no_action, begins)
        _ask_about_last_outcomes(no_reward, no_action, begins)
    if options.reward_row == "end":
        outcome_at_the_end(table, begins)
        no_reward = blank(table["rewards"])
    elif _on_next_row("reward", no_reward, begins, options.reward_row):
        account.drop(ends & ~no_action, "the reward would be on a row after the last")
        _from_next_row(table, ("rewards",), ends, account)
        late = True
    final_state = ends if late else ends & ~begins & no_action & no_reward

    table["timesteps"] = timesteps(begins, ordered)
    mark_ends(table, begins, ordered, options, account)
    if not (options.last_visit or roles["terminations"] or roles["dropouts"] or options.reward_row == "end"):
        account.note("No episode is taken to have ended for good; if they all did, give last_visit='terminated'.")
    for name in ("terminations", "truncations"):  # a flag on a final state belongs to the step into it
        table[name] = table[name] & ~final_state | np.roll(table[name] & final_state & ~begins, -1)
    cut = np.roll(ordered.after_gap, -1) & ~ends
    table["leads_on"] = ~ends & ~cut
    account.drop(ends & ~final_state & ~table["terminations"], steps.NO_NEXT_STATE)
    account.drop(cut, "the time column shows that the row after it is missing (see max_gap=)")
    return complete(table, ~final_state & ~cut & (~ends | table["terminations"]), account)


def mark_ends(table: Table, begins: Array, ordered: Order, options: Options, account: steps.Account) -> None:
    """Mark who ended for good at the last row, as `last_visit` and the dropouts say, and report early ends."""
    dropouts = table.pop("dropouts", None)
    if options.last_visit not in ("terminated", "complete") and dropouts is None:
        return
    episode = begins.cumsum() - 1
    last_rows = np.flatnonzero(np.roll(begins, -1))
    left = np.zeros(len(last_rows), bool) if dropouts is None else np.bincount(episode, dropouts) > 0
    table["terminations"][last_rows[left]] = False
    left |= table["truncations"][last_rows]
    lengths = table.get("timesteps", steps.positions(begins))[last_rows] + 1
    early = (lengths < lengths.max()) & ~left & ~table["terminations"][last_rows]
    if ordered.schedule is not None:  # whoever came to the last visit finished, even if one was missed on the way
        early &= ordered.schedule[last_rows] != np.nanmax(ordered.schedule)
    if options.last_visit == "complete":
        left |= early
    elif early.any():
        account.note(
            f"{early.sum():,} of {len(early):,} subjects have fewer than {lengths.max()} visits, and count as having "
            "ended for good. If they dropped out, give last_visit='complete', or name their column with dropouts=."
        )
    if left.any():
        account.note(f"{left.sum():,} of {len(left):,} subjects count as dropouts.")
    if options.last_visit != "truncated":
        table["terminations"][last_rows[~left]] = True


def timesteps(begins: Array, ordered: Order) -> Array:
    """Each row's step. A counter shows the steps that are missing."""
    place = steps.positions(begins)
    if ordered.counter is None:
        return place
    counter = ordered.counter
    if (counter == -1).all():
        return np.full(len(begins), -1)  # our own mark for unknown steps
    if not ordered.after_gap.any():
        return place
    rows = np.arange(len(begins))
    timed = _latest(~np.isnan(counter) | begins)
    counter = counter[timed] + rows - timed
    origin = counter[rows - place]
    return np.where(np.isnan(counter - origin), place, counter - origin).astype(np.int64)


def _latest(marked: Array) -> Array:
    """For each row, the last marked row up to it. The first row is marked."""
    return np.asarray(np.flatnonzero(marked)[marked.cumsum() - 1])


def _episode_beginnings(begins: Array, idle: Array, flagged: Array, identified: bool) -> Array:
    """The rows that begin an episode. `idle` rows have neither action nor reward."""
    opens_idle = bool(idle[begins].mean() > 0.5)
    # An idle row after a flagged one is its final state, unless episodes open with such rows.
    closing = idle & np.roll(flagged, 1) & ~begins & (not opens_idle)
    begins = begins | (np.roll(flagged, 1) & ~closing) | np.roll(closing, 1)
    if not identified and not flagged.any() and begins.sum() == 1:
        begins = begins | (idle if idle[0] else np.roll(idle, 1) if idle[-1] else False)
    return begins


def _flag_last_rows_only(table: Table, begins: Array) -> None:
    """A flag that is the same on all of each subject's rows, as "died" often is, says how that subject ended."""
    for name in ("terminations", "truncations"):
        flags = table[name]
        if flags.any() and not flags.all() and (begins[1:] | (flags[1:] == flags[:-1])).all():
            table[name] = flags & np.roll(begins, -1)


def _ask_about_last_outcomes(no_reward: Array, no_action: Array, begins: Array) -> None:
    """Raise if there is an outcome at every visit, and so one more than there are actions."""
    ends = np.roll(begins, -1)
    firsts = begins & ~ends
    lasts = ends & ~begins
    if lasts.any() and no_reward[firsts].mean() < 0.5 and (~no_reward & no_action)[lasts].mean() > 0.5:
        raise LowDataError(
            "Subjects have an outcome at their last visit, and no action. Give reward_row='next' if each outcome "
            "follows the previous visit's action, or 'same' to leave the last ones out."
        )


def _repeat_actions(table: Table, begins: Array, final_state: Array) -> None:
    """Fill each blank action with the subject's last. Going on is no decision, so its probability is 1."""
    repeats = blank(table["actions"]) & ~begins & ~final_state
    table["actions"] = table["actions"][_latest(~repeats)]
    if "probabilities" in table:
        table["probabilities"] = np.where(repeats[:, None], 1, table["probabilities"])


def _from_next_row(table: Table, names: tuple[str, ...], ends: Array, account: steps.Account) -> None:
    role = names[0].removesuffix("s")
    account.note(f"Each {role} is read from the row of the state that it led to; see {role}_row=.")
    for name in table.keys() & names:
        table[name] = np.where(ends[:, None], np.nan, np.roll(table[name], -1, axis=0))


def _on_next_row(role: str, is_blank: Array, begins: Array, stated: str | None) -> bool:
    """Whether most episodes leave this column blank on their first row, and so give it a row late."""
    ends = np.roll(begins, -1)
    if stated is not None or not (begins & ~ends).any():
        return stated == "next"
    first = is_blank[begins & ~ends].mean() > 0.5
    last = is_blank[ends & ~begins].mean() > 0.5
    if first and last:
        raise LowDataError(
            f"Episodes leave the {role} blank on both their first and their last row; give {role}_row='same' if "
            "it stands beside the state it was taken in, or 'next' if beside the state it led to."
        )
    return bool(first)


def _ask_about_one_outcome(rewards: Array, no_action: Array, begins: Array) -> None:
    """Raise if subjects with several decisions have one outcome each, be it given once or on every row."""
    firsts = np.flatnonzero(begins)
    # This runs for most tables, and reduceat is several times faster than groupby.
    several = np.add.reduceat(~no_action, firsts, dtype=np.int64) > 1
    lowest = np.fmin.reduceat(rewards, firsts)[several]
    highest = np.fmax.reduceat(rewards, firsts)[several]
    if not several.any() or (lowest < highest).any():
        return
    given = np.add.reduceat(~np.isnan(rewards), firsts, dtype=np.int64)[several]
    once = (given <= 1).all() and (given == 1).any() and (len(given) > 1 or not np.isnan(rewards[-1]))
    repeated = (given > 1).sum() >= _FEWEST_REPEATING and len(pd.unique(lowest[given > 1])) > 1
    if once or repeated:
        raise LowDataError(
            "Each subject has several actions and one outcome. Give reward_row='end' if it came after the last action; "
            "or else 'same' if a reward stands beside its own action, or 'next' if a row later."
        )


def outcome_at_the_end(table: Table, begins: Array) -> None:
    """Pay each subject's one outcome for the last action, and nothing before. A subject with one has finished."""
    last_rows = np.flatnonzero(np.roll(begins, -1))
    by_subject = pd.Series(table["rewards"][:, 0]).groupby(begins.cumsum())
    outcomes = by_subject.min().to_numpy()
    highest = by_subject.max().to_numpy()
    if (differs := np.flatnonzero(outcomes < highest)).size:
        raise LowDataError(
            f"With reward_row='end' each subject has one outcome, and one has both {outcomes[differs[0]]:g} and "
            f"{highest[differs[0]]:g}; leave the others blank."
        )
    closes_idle = blank(table["actions"])[last_rows] & ~begins[last_rows]
    finished = ~np.isnan(outcomes)
    rewards = np.zeros(len(begins))
    rewards[last_rows] = np.nan
    rewards[(last_rows - closes_idle)[finished]] = outcomes[finished]
    table["rewards"] = rewards[:, None]
    table["terminations"][last_rows[finished]] = True
