"""What a trial never gave: an action to some kind of subject, or the amounts between those that it did give."""

from typing import NamedTuple

import numpy as np

from lowdata_baselines.learning.regions import SIDES, empty_regions, inside
from lowdata_gym.core import Array

_LARGE = (0.9, 0.75, 0.5)  # the quantiles of the amounts that a kind of subject may never have passed
_WITHOUT_STRAYS = (0.99, 0.97, 0.95, 0.92)  # and those of its own amounts
_GAP, _BESIDE = 12.0, 10  # a gap is so many times the mean spacing of so many amounts on either side,
_NARROWEST = 0.05  # and at least this share of the range


class Restrictions(NamedTuple):
    """Kinds of subject, and what was kept from each.

    Attributes:
        regions: The sides of each kind, over the stage and the state's features.
        limits: For each, which number of a decision it restricts, and the least and the most that this may be.
    """

    regions: Array
    limits: Array

    @staticmethod
    def listed(found: list[tuple[Array, tuple[float, float, float]]], features: int) -> Restrictions:
        regions, limits = [region for region, _ in found], [limit for _, limit in found]
        return Restrictions(np.reshape(regions, (-1, SIDES, 1 + features)), np.reshape(limits, (-1, 3)))

    def clip(self, features: Array, decisions: Array) -> Array:
        """Some subjects' decisions, within the limits of each kind that they are of."""
        clipped = decisions.astype(np.float64)
        for sides, (place, least, most) in zip(self.regions, self.limits, strict=True):
            rows = inside(sides, features)
            clipped[rows, int(place)] = clipped[rows, int(place)].clip(least, most)
        return clipped


def closed_choices(features: Array, taken: Array, offered: Array) -> Restrictions:
    """Who never got each choice, among the rows whose stage `offered` it."""
    found = []
    for place, rows in enumerate(offered.T):
        found += [(region, (float(place), 0.0, 0.0)) for region in empty_regions(features[rows], taken[rows, place])]
    return Restrictions.listed(found, features.shape[1])


def capped_amounts(features: Array, amounts: Array) -> Restrictions:
    """Who never got one of the largest amounts, or of the smallest; and how far theirs went."""
    found = []
    for axis, column in enumerate(amounts.T):
        found += [(region, (float(axis), -np.inf, most)) for region, most in _caps(features, column)]
        found += [(region, (float(axis), -most, np.inf)) for region, most in _caps(features, -column)]
    return Restrictions.listed(found, features.shape[1])


def _caps(features: Array, amounts: Array) -> list[tuple[Array, float]]:
    """Regions with no large amount, and the most in each. A few strays may be in one, so lower caps are tried too."""
    regions = []
    for large in np.quantile(amounts, _LARGE):
        if found := empty_regions(features, amounts > large):
            regions += found
            for lower in np.quantile(amounts[inside(found[0], features)], _WITHOUT_STRAYS):
                regions += empty_regions(features, amounts > lower)[:1]
    return [(region, float(amounts[inside(region, features)].max())) for region in regions]


def gaps(amounts: Array) -> Array:
    """A line for each stretch between amounts that is far too empty for chance: its axis, and its two ends."""
    found = []
    for axis, column in enumerate(np.sort(amounts, axis=0).T):
        widths = np.diff(column)
        for i in np.flatnonzero(widths > _NARROWEST * np.ptp(column)):
            if _BESIDE <= i < len(widths) - _BESIDE:
                spacing = max(widths[i - _BESIDE : i].mean(), widths[i + 1 : i + 1 + _BESIDE].mean())
                if widths[i] > _GAP * spacing:
                    found.append((axis, column[i], column[i + 1]))
    return np.reshape(found, (-1, 3))
