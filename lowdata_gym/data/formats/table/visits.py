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
    """Give the rows of `table` their next states, end flags and steps. Returns those that are transitions."""
    idle = blank(table["actions"]) & blank(table["rewards"])
    if roles["episode"]:
        _flag_last_rows_only(table, ordered.begins)
    flagged = table["terminations"] | table["truncations"]
    begins = _episode_beginnings(ordered.begins, idle, flagged, bool(roles["episode"]))
    ends = np.roll(begins, -1)
    if options.blank_action == "repeat":
        _repeat_actions(table, begins, ends & (idle | (options.reward_row in ("next", "end"))))
    late = False
    if _on_next_row("action", blank(table["actions"]), begins, options.action_row):
        account.drop(begins & ~blank(table["actions"]), "an action on a first row has no state before it")
        _from_next_row(table, ("actions", "probabilities"), ends, account)
        late = True
    if options.reward_row is None:
        _ask_about_one_outcome(table, begins)
        _ask_about_last_outcomes(table, begins)
    if options.reward_row == "end":
        outcome_at_the_end(table, begins)
    elif _on_next_row("reward", blank(table["rewards"]), begins, options.reward_row):
        account.drop(ends & ~blank(table["actions"]), "the reward would be on a row after the last")
        _from_next_row(table, ("rewards",), ends, account)
        late = True
    final_state = ends & (late | (~begins & blank(table["actions"]) & blank(table["rewards"])))

    table["timesteps"] = timesteps(begins, ordered)
    mark_ends(table, begins, ordered, options, account)
    if not (options.last_visit or roles["terminations"] or roles["dropouts"] or options.reward_row == "end"):
        account.note("No episode is taken to have ended for good; if they all did, give last_visit='terminated'.")
    for name in ("terminations", "truncations"):  # a flag on a final state belongs to the step into it
        table[name] = table[name] & ~final_state | np.roll(table[name] & final_state & ~begins, -1)
    cut = np.roll(ordered.after_gap, -1) & ~ends
    table["next_observations"] = np.roll(table["observations"], -1, axis=0)
    table["next_observations"][np.flatnonzero(ends | cut)] = np.nan
    account.drop(ends & ~final_state & ~table["terminations"], steps.NO_NEXT_STATE)
    account.drop(cut, "the time column shows that the row after it is missing (see max_gap=)")
    return complete(table, ~final_state & ~cut & (~ends | table["terminations"]), account)


def mark_ends(table: Table, begins: Array, ordered: Order, options: Options, account: steps.Account) -> None:
    """Mark who ended for good at the last row, as `last_visit` and the dropouts say, and report early ends."""
    dropouts = table.pop("dropouts", None)
    if options.last_visit not in ("terminated", "complete") and dropouts is None:
        return
    episode, last_rows = begins.cumsum() - 1, np.flatnonzero(np.roll(begins, -1))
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
    rows, counter = np.arange(len(begins)), ordered.counter
    if (counter == -1).all():
        return np.full(len(begins), -1)  # our own mark for unknown steps
    if not ordered.after_gap.any():
        return place
    timed = np.maximum.accumulate(np.where(np.isnan(counter) & ~begins, 0, rows))
    counter = counter[timed] + rows - timed
    origin = counter[rows - place]
    return np.where(np.isnan(counter - origin), place, counter - origin).astype(np.int64)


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


def _ask_about_last_outcomes(table: Table, begins: Array) -> None:
    """Raise if there is an outcome at every visit, and so one more than there are actions."""
    ends, rewarded = np.roll(begins, -1), ~blank(table["rewards"])
    firsts, lasts = begins & ~ends, ends & ~begins
    if lasts.any() and rewarded[firsts].mean() > 0.5 and (rewarded & blank(table["actions"]))[lasts].mean() > 0.5:
        raise LowDataError(
            "Subjects have an outcome at their last visit, and no action. Give reward_row='next' if each outcome "
            "follows the previous visit's action, or 'same' to leave the last ones out."
        )


def _repeat_actions(table: Table, begins: Array, final_state: Array) -> None:
    """Fill each blank action with the subject's last. Going on is no decision, so its probability is 1."""
    rows, repeats = np.arange(len(begins)), blank(table["actions"]) & ~begins & ~final_state
    table["actions"] = table["actions"][np.maximum.accumulate(np.where(repeats, 0, rows))]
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
    first, last = is_blank[begins & ~ends].mean() > 0.5, is_blank[ends & ~begins].mean() > 0.5
    if first and last:
        raise LowDataError(
            f"Episodes leave the {role} blank on both their first and their last row; give {role}_row='same' if "
            "it stands beside the state it was taken in, or 'next' if beside the state it led to."
        )
    return bool(first)


def _ask_about_one_outcome(table: Table, begins: Array) -> None:
    """Raise if subjects with several decisions have one outcome each, be it given once or on every row."""
    firsts, rewards = np.flatnonzero(begins), table["rewards"][:, 0]
    several = np.add.reduceat(~blank(table["actions"]), firsts, dtype=np.int64) > 1
    if not several.any():
        return
    given = np.add.reduceat(~np.isnan(rewards), firsts, dtype=np.int64)[several]
    lowest, highest = (extreme.reduceat(rewards, firsts)[several] for extreme in (np.fmin, np.fmax))
    once = (given <= 1).all() and (given == 1).any() and (len(given) > 1 or not np.isnan(rewards[-1]))
    repeated = (
        (given > 1).sum() >= _FEWEST_REPEATING
        and not (lowest < highest).any()
        and len(pd.unique(lowest[given > 1])) > 1
    )
    if once or repeated:
        raise LowDataError(
            "Each subject has several actions and one outcome. Give reward_row='end' if it came after the last action; "
            "or else 'same' if a reward stands beside its own action, or 'next' if a row later."
        )


def outcome_at_the_end(table: Table, begins: Array) -> None:
    """Pay each subject's one outcome for the last action, and nothing before. A subject with one has finished."""
    firsts, last_rows = np.flatnonzero(begins), np.flatnonzero(np.roll(begins, -1))
    outcomes, highest = (extreme.reduceat(table["rewards"][:, 0], firsts) for extreme in (np.fmin, np.fmax))
    if (differs := np.flatnonzero(outcomes < highest)).size:
        raise LowDataError(
            f"With reward_row='end' each subject has one outcome, and one has both {outcomes[differs[0]]:g} and "
            f"{highest[differs[0]]:g}; leave the others blank."
        )
    closes_idle = blank(table["actions"])[last_rows] & (last_rows > firsts)
    finished = ~np.isnan(outcomes)
    rewards = np.zeros(len(begins))
    rewards[last_rows] = np.nan
    rewards[(last_rows - closes_idle)[finished]] = outcomes[finished]
    table["rewards"] = rewards[:, None]
    table["terminations"][last_rows[finished]] = True
