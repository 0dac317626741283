"""Kinds of subject among whom something never happened, and who are too many for that to be chance.

A region is a few sides, each a line w with w · (1, features) > 0 inside. It is a box, as most contraindications are,
or one side of a linear score.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from lowdata_baselines.learning.states import some_rows
from lowdata_baselines.neighbours.distance import spread
from lowdata_gym.core import Array

SIDES = 4
_BY_CHANCE = 1e-3  # over all the regions tried, how often chance may leave one so empty
_MOST_REGIONS = 8
_MOST_ROWS = 20_000  # that the search is on; what it finds is checked on all
_GIVEN_UP = (0.05, 0.15, 0.3, 0.5)  # the shares of a region that a side is drawn in by
_SOME_TREND = 1.0  # the z-score from which a score is worth fitting
_TERMS = (2, 4, 16)  # of the scores that are tried
_PENALTY = 1e-3  # on a score's weights, which a sharp edge would send to infinity


def inside(sides: Array, features: Array) -> Array:
    """Whether each line of features is in a region."""
    return np.asarray((features @ sides[:, 1:].T + sides[:, 0] > 0).all(axis=1))


def empty_regions(features: Array, happened: Array) -> list[Array]:
    """The regions, the clearest first. Each is sought among the rows that the earlier ones leave."""
    regions: list[Array] = []
    while len(regions) < _MOST_REGIONS:
        some = some_rows(len(happened), _MOST_ROWS)
        if happened[some].all() or not happened[some].any():
            break
        search = _Search(features[some], happened[some])
        best = _widened(search.refined(min(search.proposals(), key=search.log_chance)), features, happened)
        on_all = search if len(some) == len(happened) else _Search(features, happened)
        if on_all.log_chance(best) > np.log(_BY_CHANCE):
            break
        regions.append(np.resize(best, (SIDES, best.shape[1])))
        others = ~inside(best, features)
        features, happened = features[others], happened[others]
    return regions


class _Search:
    def __init__(self, features: Array, happened: Array) -> None:
        self._features, self._happened = features, happened
        self._levels = np.array([len(np.unique(column)) for column in features.T])
        self._axes = np.eye(1 + features.shape[1])[1:]

    def log_chance(self, sides: Array) -> float:
        """The log of how often shuffled rows would leave empty any of the regions that were as good as tried."""
        rows, events = len(self._happened), int(self._happened.sum())
        within = int(inside(sides, self._features).sum())
        this_one = np.log1p(-within / np.arange(rows, rows - events, -1)).sum()
        used = np.nonzero(sides[:, 1:])[1]
        if len(used) > len(sides):  # a score is settled by an event for each of its weights
            return float(this_one + len(used) * np.log(events))
        cuts = np.log(self._levels[used])  # the last cut is at the nearest event, and so no choice
        return float(this_one + len(used) * np.log(len(self._levels)) + cuts.sum() - cuts.max())

    def proposals(self) -> Iterator[Array]:
        """Each node of a small tree, cut once more where that leaves most rows with no event; and a score."""
        for sides in (*self._boxes(), *self._scores()):
            yield _widened(sides, self._features, self._happened)

    def refined(self, sides: Array) -> Array:
        """A side that chance let out too far blocks the others, so each is drawn in for them to pass."""
        while True:
            best = min((sides, *self._trades(sides)), key=self.log_chance)
            if best is sides:
                return sides
            sides = best

    def _trades(self, sides: Array) -> Iterator[Array]:
        within = self._features[inside(sides, self._features)]
        for k, side in enumerate(sides if len(sides) > 1 and len(within) else ()):
            for cut in np.quantile(within @ side[1:], _GIVEN_UP):
                traded = np.vstack([np.delete(sides, k, axis=0), np.append(-cut, side[1:])])
                yield _widened(traded, self._features, self._happened)

    def _boxes(self) -> Iterator[Array]:
        from sklearn.tree import DecisionTreeClassifier

        features, happened = self._features, self._happened
        ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in features.T])
        grower = DecisionTreeClassifier(criterion="entropy", max_depth=SIDES - 1, random_state=0)
        tree = grower.fit(ranks, happened).tree_

        def below(node: int, sides: list[Array], rows: Array) -> Iterator[Array]:
            if not happened[rows].any():
                yield np.array(sides)
                return
            both_ways = np.hstack([features[rows], -features[rows]])
            beyond_every_event = (both_ways > both_ways[happened[rows]].max(axis=0)).sum(axis=0)
            yield np.array([np.vstack([self._axes, -self._axes])[beyond_every_event.argmax()], *sides])
            if (j := tree.feature[node]) >= 0:
                is_left, values = ranks[rows, j] <= tree.threshold[node], features[rows, j]
                right = self._axes[j].copy()
                right[0] = -(values[is_left].max() + values[~is_left].min()) / 2
                yield from below(tree.children_left[node], [*sides, -right], rows[is_left])
                yield from below(tree.children_right[node], [*sides, right], rows[~is_left])

        return below(0, [], np.arange(len(happened)))

    def _scores(self) -> Iterator[Array]:
        """If the events have a trend: a score of the features that have most of it, and of more."""
        happened, scales = self._happened, np.array([spread(column) for column in self._features.T])
        x = (self._features - self._features.mean(axis=0)) / scales
        slopes = np.linalg.lstsq(x, (happened - happened.mean()) / happened.std())[0]
        varying = int(np.count_nonzero(self._levels > 1))
        if varying < 2 or np.sum((x @ slopes) ** 2) < varying + _SOME_TREND * np.sqrt(2 * varying):
            return
        for count in sorted({min(terms, varying) for terms in _TERMS}):
            used, side = np.argsort(-np.abs(slopes))[:count], np.zeros((1, 1 + len(slopes)))
            side[0, 1 + used] = _edge(x[:, used], happened, -slopes[used]) / scales[used]
            yield side


def _edge(x: Array, happened: Array, guess: Array) -> Array:
    """The most likely w in P(event) = rate × expit(-c - w · x)."""
    lines = np.column_stack([np.ones(len(x)), x])

    def cost(parameters: Array) -> tuple[float, Array]:
        rate, w = expit(parameters[0]), parameters[1:]
        is_open = expit(-lines @ w)
        chances = (rate * is_open).clip(1e-12, 1 - 1e-12)
        by_log_chance = np.where(happened, -1, chances / (1 - chances))
        by_w = 2 * _PENALTY * w - (by_log_chance * (1 - is_open)) @ lines
        value = _PENALTY * w @ w - np.log(np.where(happened, chances, 1 - chances)).sum()
        return value, np.append(by_log_chance.sum() * (1 - rate), by_w)

    start = np.r_[0, 0, 2 * guess / np.linalg.norm(guess)]
    return np.asarray(minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxfun": 200}).x[2:])


def _widened(sides: Array, features: Array, happened: Array) -> Array:
    """Each side in turn moved to the nearest event, or dropped if there is none. No event is then inside."""
    kept = list(sides)
    for _ in sides:
        side = kept.pop(0)
        rows = inside(np.reshape(kept, (-1, len(side))), features)
        if happened[rows].any():
            scores = features[rows] @ side[1:]
            nearest = scores[happened[rows]].max()
            beyond = scores[scores > nearest]
            kept.append(np.append(-(nearest + beyond.min()) / 2 if beyond.size else -np.inf, side[1:]))
    return np.array(kept)
