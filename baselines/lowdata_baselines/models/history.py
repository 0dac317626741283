"""A subject's history so far, and an action, as features for a regression."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.spatial.distance import cdist

from lowdata_baselines.models.ridge import FREE
from lowdata_baselines.models.subjects import Subjects
from lowdata_baselines.neighbours.distance import Distance, spread
from lowdata_gym.core import Actor, Array, Column, Transitions, columns, split

DECAYS = (0.0, 0.6, 1.0)
"""The past is kept as averages that forget at these rates: the last visit, the last few, and all alike."""

_MOST_LABELS, _COMMONEST = 200, 20  # a discrete part of the state with more has features for its commonest only
_MOST_KNOTS = 12  # of the piecewise linear response to a dose
_CENTRES = 30  # of the radial features
_LARGEST_CURVE = 8.0  # half the square of four deviations; it keeps an outlier from deciding a curve
_MOST_FEATURES = 600  # fitting is cubic in them, so the last groups are left out beyond this
_DRAWS, _DRAWS_IN_ALL = 8, 20_000  # of a random policy with no probabilities: the fewest a state, and what is aimed at

SHARES = {
    "constant": FREE,
    "action": FREE,
    "state": 1.0,
    "past actions": 0.08,
    "state × action": 0.2,
    "past states": 0.03,
    "past rewards": 0.02,
    "past actions × action": 0.005,
    "squares": 0.003,
    "radial": 0.003,
    "past × action": 0.001,
    "curves × action": 0.002,
    "past curves": 0.002,
    "past state × action": 0.02,
}
"""The groups of features, and the share of an outcome's variance that each is expected to explain."""
TAILORING = ("past state × action",)
CURVES = ("squares", "radial", "curves × action", "past curves")


class Past(NamedTuple):
    """Histories, each as a line: the present state, and the averages of earlier states, actions and rewards.

    `tailoring` has those of state × action. What a well-aimed treatment added to the readings is then not taken for
    a lasting trait of the subject.
    """

    now: Array
    states: Array
    actions: Array
    rewards: Array
    tailoring: Array

    def take(self, rows: Array | slice) -> Past:
        return Past(*(part[rows] for part in self))


class Design(NamedTuple):
    """Features, the group of each, and each group's share."""

    features: Array
    groups: Array
    shares: Array


class History:
    """The histories of a log.

    Attributes:
        before: That of each row, when its action was chosen.
        after: That which followed.
        codes: Each row's action as numbers. A feature is linear in them, so their mean stands for a random action.
        is_whole: Whether every label of the state has features of its own, with each action.
    """

    def __init__(self, data: Transitions, distance: Distance, subjects: Subjects) -> None:
        self._distance, self._problem = distance, distance.problem
        self._fit_states(data.observations, data.next_observations)
        self._fit_actions(data.actions)
        now, reached = self._encoded(data.observations), self._encoded(data.next_observations)
        self.codes = self.coded(data.actions)
        self._changes = (now != now[subjects.firsts][subjects.of_row]).any(axis=0)
        self._changes &= self._changes.cumsum() <= _MOST_FEATURES // 20
        rewards = ((data.rewards - data.rewards.mean()) / (data.rewards.std() or 1))[:, None]
        actions = self.codes[:, : min(self._linear_codes, _MOST_FEATURES // 20)]
        moving = now[:, self._changes]
        tailoring = _products(moving, actions)
        if tailoring.shape[1] > _MOST_FEATURES // 20:
            tailoring = tailoring[:, :0]
        parts = (moving, moving), (actions, 0), (rewards, 0), (tailoring, 0)
        traces = [_traces(part, first, subjects) for part, first in parts]
        self.before = self._past(now, *(trace[0] for trace in traces))
        self.after = self._past(reached, *(trace[1] for trace in traces))

        curved = now[:, self._curved]
        self._centres = curved[np.linspace(0, len(now) - 1, _CENTRES).astype(int)] if curved.size else curved[:0]
        self._curve_means = np.zeros(1)
        self._curve_means = self._curves(now).mean(axis=0)

        groups = self.design(self.before.take(slice(1)), self.codes[:1]).groups
        kept = np.isin(np.array(list(SHARES))[groups], ("state", "state × action")).sum()
        self.is_whole = self._has_all_labels and bool(kept == now.shape[1] * (1 + self._linear_codes))

    def _fit_states(self, states: Column, successors: Column) -> None:
        measured, labels = split(self._problem.observation_space, states)
        reached = split(self._problem.observation_space, successors)[0]
        self._varies = (np.ptp(measured, axis=0) > 0) | (np.ptp(reached, axis=0) > 0)
        measured = measured[:, self._varies]
        self._centre = measured.mean(axis=0)
        is_curved = np.array([len(np.unique(column[:1000])) > 2 for column in measured.T], bool)
        spans = np.maximum(np.ptp(measured, axis=0), np.ptp(reached[:, self._varies], axis=0))
        self._scale = np.where(is_curved, measured.std(axis=0), spans / 2)  # a rare flag is no larger than a common one
        self._curved = np.flatnonzero(is_curved)
        self._labels, self._has_all_labels = [], True
        for column in labels.T:
            values = commonest_first(column)
            self._has_all_labels &= len(values) <= _MOST_LABELS
            kept = _COMMONEST if len(values) > _MOST_LABELS else len(values) if len(values) > 1 else 0
            self._labels.append(values[:kept])

    def _encoded(self, states: Column) -> Array:
        measured, labels = split(self._problem.observation_space, states)
        flags = [
            (column[:, None] == known) * np.sqrt(len(known))
            for column, known in zip(labels.T, self._labels, strict=True)
        ]
        return np.hstack([(measured[:, self._varies] - self._centre) / self._scale, *flags])

    def _fit_actions(self, actions: Column) -> None:
        amounts = split(self._problem.action_space, actions)[0]
        self._amount_centre = amounts.mean(axis=0)
        self._amount_scale = np.array([spread(column) for column in amounts.T])
        self._knots = [_knots(column, amounts.shape[1]) for column in amounts.T]
        choices = len(self._distance.choices)
        self._contrasts = helmert(choices).T * np.sqrt(choices) if choices > 1 else np.zeros((1, 0))
        self._linear_codes = choices - 1 + amounts.shape[1]

    def coded(self, actions: Column) -> Array:
        """Contrasts between the discrete actions; each amount; and tents on it, for a piecewise linear response."""
        amounts = split(self._problem.action_space, actions)[0]
        tents = [
            2 * np.interp(column, knots, peak)
            for column, knots in zip(amounts.T, self._knots, strict=True)
            for peak in np.eye(len(knots))[1:-1]
        ]
        contrasts = self._contrasts[self._distance.known_groups(actions)]
        return np.column_stack([contrasts, (amounts - self._amount_centre) / self._amount_scale, *tents])

    def chosen(self, actor: Actor, t: int, states: Column) -> Array:
        """The mean code of a policy's action in each state."""
        count = columns.length(states)
        if not actor.is_random(t, states):
            return self.coded(actor(t, states))
        if not self._amount_centre.size and (chances := self._distance.chances(actor, t, states)) is not None:
            return np.asarray(chances @ self._contrasts)
        draws = max(_DRAWS, (_DRAWS_IN_ALL if actor.batched else _DRAWS_IN_ALL // 5) // count)
        codes = self.coded(actor(t, columns.take(states, np.tile(np.arange(count), draws))))
        return np.asarray(codes.reshape(draws, count, -1).mean(axis=0))

    def at_start(self, states: Column) -> Past:
        """The histories of subjects who have only just been seen."""
        now = self._encoded(states)
        return Past(now, *(np.zeros((len(now), part.shape[1])) for part in self.before[1:]))

    def _past(self, now: Array, states: Array, *others: Array) -> Past:
        """Earlier states count as differences from the present, so a Markov system gives them no weight."""
        return Past(now, states - np.tile(now[:, self._changes], len(DECAYS)), *others)

    def _curves(self, now: Array) -> Array:
        curved = now[:, self._curved]
        if not curved.size:
            return np.zeros((len(now), 0))
        radial = 4 * np.exp(-cdist(curved, self._centres, "sqeuclidean") / curved.shape[1])
        return np.asarray(np.hstack([np.minimum(curved**2 / 2, _LARGEST_CURVE), radial]) - self._curve_means)

    def _past_curves(self, past: Past) -> Array:
        """Products of the present state and the last few visits. A noisy reading's curves are those of its average."""
        now = past.now[:, self._changes]
        recent = now + np.hsplit(past.states, len(DECAYS))[1]
        treated = np.hsplit(past.actions, len(DECAYS))[1]
        products = [now * recent, recent**2 / 2, _products(now, treated), _products(recent, treated)]
        return np.hstack(products).clip(-_LARGEST_CURVE, _LARGEST_CURVE)

    def design(self, past: Past, codes: Array | None, without: tuple[str, ...] = ()) -> Design:
        """The features of some histories with some actions; or with None, of the histories alone."""
        count = len(past.now)
        codes = np.zeros((count, 0)) if codes is None else codes
        linear, curves = codes[:, : self._linear_codes], self._curves(past.now)
        slow = past.states[:, past.states.shape[1] * 2 // 3 :]
        factors = {
            "constant": (np.ones((count, 1)), None),
            "action": (codes, None),
            "state": (past.now, None),
            "past actions": (past.actions, None),
            "state × action": (past.now, linear),
            "past states": (past.states, None),
            "past rewards": (past.rewards, None),
            "past actions × action": (past.actions, linear),
            "squares": (curves[:, : len(self._curved)], None),
            "radial": (curves[:, len(self._curved) :], None),
            "past × action": (np.hstack([slow, past.rewards]), linear),
            "curves × action": (curves, linear),
            "past curves": (self._past_curves(past), None),
            "past state × action": (past.tailoring, None),
        }
        blocks: list[Array] = []
        width = 0
        for name, (block, times) in factors.items():
            size = block.shape[1] * (1 if times is None else times.shape[1])
            if name in without or (len(blocks) > 1 and width + size > _MOST_FEATURES):
                block = block[:, :0]
            blocks.append(block if times is None else _products(block, times))
            width += blocks[-1].shape[1]
        groups = np.arange(len(blocks)).repeat([block.shape[1] for block in blocks])
        return Design(np.hstack(blocks), groups, np.array(list(SHARES.values())))


def commonest_first(labels: Array) -> Array:
    """The distinct labels, by falling count."""
    values, counts = np.unique(labels, return_counts=True)
    return np.asarray(values[np.argsort(-counts, kind="stable")])


def _products(first: Array, second: Array) -> Array:
    """Each column of one times each of the other."""
    return np.asarray(first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _knots(amounts: Array, shared_among: int) -> Array:
    """The amounts themselves if they are a few doses; or else quantiles, closer at the ends, where responses bend."""
    doses = np.unique(amounts)
    if len(doses) <= min(_MOST_KNOTS, len(amounts) // 3):
        return doses
    count = int(np.clip(1.5 * len(amounts) ** (1 / 3) / shared_among, 3, _MOST_KNOTS))
    return np.unique(np.quantile(amounts, (1 - np.cos(np.linspace(0, np.pi, count))) / 2))


def _traces(values: Array, first: Array | float, subjects: Subjects) -> tuple[Array, Array]:
    """m ← decay m + (1 - decay) value, for each decay, from m = `first`. Gives m before and after each row."""
    decays = np.repeat(DECAYS, values.shape[1])
    inputs = np.tile(values, len(DECAYS))
    before = np.tile(np.broadcast_to(first, values.shape), len(DECAYS)).astype(np.float64)
    after = np.empty_like(before)
    rows = subjects.firsts
    while rows.size:
        seen = subjects.stages[rows, None] + 1
        kept = np.minimum(decays, seen / (seen + 1))
        after[rows] = kept * before[rows] + (1 - kept) * inputs[rows]
        rows = rows[rows < subjects.lasts[subjects.of_row[rows]]]
        before[rows + 1] = after[rows]
        rows = rows + 1
    return before, after
