"""The model for states and actions that recur: each pair leads where its own rows led."""

import numpy as np

from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES, Outcome, concentration
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Array, Column, Transitions, columns, split

_MOST_OUTCOMES = 100_000  # past this many, neighbouring outcomes share a weight, which bounds the posterior's memory
_DECIMALS = 7  # standardised states that agree this far are the same, as after float32
_SAME = 1e-6
NOVELTY_OF_ONE_ROW = 0.1  # one row of a noisy system shows nothing of its spread


def pairs_of(distance: Distance) -> Array:
    """For each row, the number of its state-action pair, up to rounding."""
    return distinct(np.column_stack([distance.rows.groups, distance.rows.coordinates.round(_DECIMALS)]))[1]


class Tabular:
    """Replays a random row of the same state and action. A posterior sample weights them by a Bayesian bootstrap.

    A pair with no rows is novel, and borrows from the nearest.

    Attributes:
        has_recurring_pairs: Whether any pair has several rows.
        noisiness: Of the rows of pairs that recur, the share whose pair has had several outcomes.
    """

    description = "States and actions recur, so each pair is modelled by its own rows."
    budget = 1_000_000
    generalises = False

    def __init__(self, data: Transitions, distance: Distance, pairs: Array, rng: np.random.Generator) -> None:
        self._data = data
        self._distance = distance
        space = distance.problem.observation_space
        self._successors = columns.as_column("next_observations", data.next_observations, space)

        # The rows are sorted by pair, and within a pair by outcome.
        results = np.column_stack([*split(space, self._successors), data.terminations, data.rewards])
        outcomes = distinct(np.column_stack([pairs, np.float32(results)]))[1]
        self._rows = np.argsort(outcomes, kind="stable")
        self._counts = np.bincount(pairs)
        self._pair_starts = self._counts.cumsum() - self._counts
        self._tree = Tree(distance.rows.take(self._rows[self._pair_starts]), distance.tree.cut, distance.tree.caps)

        # A bin is the rows of one outcome, and has a weight in each posterior sample.
        outcome_starts = np.flatnonzero(np.diff(outcomes[self._rows], prepend=-1))
        pair_edges = [*self._pair_starts, len(data)]
        self._bin_edges = np.union1d(outcome_starts[:: len(outcome_starts) // _MOST_OUTCOMES + 1], pair_edges)
        self._first_bins = np.searchsorted(self._bin_edges, pair_edges)
        counts = self._counts[pairs[self._rows[self._bin_edges[:-1]]]]
        concentrations = np.diff(self._bin_edges) * concentration(counts)
        weights = rng.gamma(concentrations, size=(POSTERIOR_SAMPLES, len(counts))) + 1e-6  # none may vanish in the sum
        self._cumulative_weights = np.append(0, weights.cumsum())

        recurring = self._counts > 1
        self.has_recurring_pairs = bool(recurring.any())
        varied = np.bincount(pairs[self._rows[outcome_starts]])[recurring] > 1
        self.noisiness = float(np.average(varied, weights=self._counts[recurring])) if recurring.any() else 1.0

    def step(self, states: Column, actions: Column, uniforms: Array, samples: Array | None) -> Outcome:
        pairs, novelty = self._locate(self._distance.known_points(states, actions))
        if samples is None:
            first = self._pair_starts[pairs]
            stop = first + self._counts[pairs]
        else:
            bins = self._drawn_bins(pairs, samples, uniforms[:, 0])
            first, stop = self._bin_edges[bins], self._bin_edges[bins + 1]
        rows = self._rows[first + (uniforms[:, 1] * (stop - first)).astype(int)]
        successors = columns.take(self._successors, rows)
        return Outcome(successors, self._data.rewards[rows], self._data.terminations[rows], novelty)

    def novelty(self, points: Points) -> Array:
        return self._locate(points)[1]

    def _locate(self, points: Points) -> tuple[Array, Array]:
        """Each point's nearest pair, and its novelty."""
        different, which = distinct(np.column_stack([points.groups, points.coordinates]))
        nearest = self._tree.nearest(Points(different[:, 1:].copy(), different[:, 0].astype(np.int64)))
        pairs, gaps = (found[which, 0] for found in nearest)
        thin = NOVELTY_OF_ONE_ROW * self.noisiness * (self._counts[pairs] == 1)
        return pairs, np.where(gaps > _SAME, 1.0, thin)

    def _drawn_bins(self, pairs: Array, samples: Array, uniforms: Array) -> Array:
        """One of each pair's bins, by its weight in each posterior sample."""
        offset = samples * (len(self._bin_edges) - 1)
        first, stop = self._first_bins[pairs], self._first_bins[pairs + 1]
        low, high = self._cumulative_weights[offset + first], self._cumulative_weights[offset + stop]
        bins = np.searchsorted(self._cumulative_weights, low + uniforms * (high - low), "right") - 1 - offset
        return np.asarray(np.clip(bins, first, stop - 1))
