"""Figures in one style, made without pyplot so that they need no screen and leave no global state."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lowdata_gym.core.columns import Array
from lowdata_gym.core.features import features_of
from lowdata_gym.core.transitions import Transitions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F", "#000000")
"""Colours that stay distinct with colour-blindness."""


def new_figure(rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.2, 3.8)) -> tuple["Figure", Any]:
    """A figure and a flat array of its axes; `size` is that of one panel, in inches."""
    from lowdata_gym.core.paper_figure import PaperFigure

    figure = PaperFigure(figsize=(size[0] * columns, size[1] * rows), dpi=130, layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def plane_of(data: Transitions) -> list[tuple[str, Array]]:
    """Two named coordinates to draw rows by: the first two of the state that vary, the action and the reward."""
    states = features_of(data.observation_space, data.observations).T
    names = [f"state[{i}]" for i in range(len(states))] if len(states) > 1 else ["state"]
    if data.observation_names and isinstance(data.observations, np.ndarray):
        names = list(map(literal, data.observation_names))
    named = [(name, x) for name, x in zip(names, states, strict=True) if (x != x[:1]).any()]
    return [*named, ("action", features_of(data.action_space, data.actions)[:, 0]), ("reward", data.rewards)][:2]


def literal(text: object) -> str:
    """A user's text as a label that Matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")
