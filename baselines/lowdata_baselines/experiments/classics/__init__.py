"""The classic figures, one file each. Its `reproduce()` gives the figure, its numbers and the comparisons."""

from typing import Any, NamedTuple

FIGURES = ("ucb", "trajectories", "mfmc", "estimators", "risk", "bounds", "puddle", "sampling")


class Comparison(NamedTuple):
    """One of our numbers beside a "published" or independently "computed" one, or under a "bound"."""

    quantity: str
    ours: float
    expected: float | None = None
    source: str = ""
    tolerance: float = 0.0

    @property
    def agrees(self) -> bool | None:
        if self.expected is None:
            return None
        return bool(
            (self.ours - self.expected if self.source == "bound" else abs(self.ours - self.expected)) <= self.tolerance
        )

    @property
    def verdict(self) -> str:
        if self.expected is None:
            return ""
        if self.source == "bound":
            return "holds" if self.agrees else "BROKEN"
        return f"agrees within {self.tolerance:.2g}" if self.agrees else f"DIFFERS by {self.ours - self.expected:+.3g}"


class Reproduction(NamedTuple):
    """A figure, the numbers drawn in it as rows, and the comparisons."""

    figure: Any
    numbers: list[dict[str, Any]]
    comparisons: list[Comparison]
