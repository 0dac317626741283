"""The classic figures, one file each. Its `reproduce()` gives the figure, its numbers and the comparisons."""

from typing import Any, NamedTuple

FIGURES = ("ucb", "trajectories", "mfmc", "estimators", "risk", "bounds", "puddle", "sampling")


class Comparison(NamedTuple):
    """One of our numbers beside a "published" or independently "computed" one, or under a "bound".

    Beside the "truth" it is an estimate whose error nobody has claimed a size for, so that error is only shown.
    """

    quantity: str
    ours: float
    expected: float | None = None
    source: str = ""
    tolerance: float = 0.0

    @property
    def agrees(self) -> bool | None:
        if self.expected is None or self.source == "truth":
            return None
        excess = self.ours - self.expected
        return bool((excess if self.source == "bound" else abs(excess)) <= self.tolerance)

    @property
    def verdict(self) -> str:
        if self.expected is None:
            return ""
        if self.source == "truth":
            return f"off by {self.ours - self.expected:+.3g}"
        if self.source == "bound":
            return "holds" if self.agrees else "BROKEN"
        return f"agrees within {self.tolerance:.2g}" if self.agrees else f"DIFFERS by {self.ours - self.expected:+.3g}"


class Reproduction(NamedTuple):
    """A figure, the numbers drawn in it as rows, and the comparisons."""

    figure: Any
    numbers: list[dict[str, Any]]
    comparisons: list[Comparison]
