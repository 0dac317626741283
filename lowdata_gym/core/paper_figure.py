"""A figure that publishers accept. It is apart from `figures`, whose import must not load Matplotlib."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

_TRUE_TYPE = 42


class PaperFigure(Figure):
    """Saved with TrueType fonts, where Matplotlib's default is Type 3."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with matplotlib.rc_context({"pdf.fonttype": _TRUE_TYPE, "ps.fonttype": _TRUE_TYPE}):
            super().savefig(*arguments, **keywords)
