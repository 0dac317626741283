"""A policy's decisions as the actions of other data, which may number or order them otherwise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from gymnasium import spaces

from lowdata_baselines.learning.menu import Menu
from lowdata_gym.core import Array, LowDataError
from lowdata_gym.core.distributions import Distribution
from lowdata_gym.core.names import Names, order_of_parts
from lowdata_gym.core.policy import Setting


def translation(menu: Menu, setting: Setting) -> Callable[[Array], Distribution]:
    """From decisions to the distribution of a setting's actions. One that it lacks is refused if it is ever taken."""
    own, theirs, space = menu.problem.names or Names(), setting.names, setting.action_space
    if theirs is None or space is None:
        return menu.distribution
    if own.actions == theirs.actions:
        order = order_of_parts(own.action_parts, theirs.action_parts)
        if menu.choices is None:
            return lambda decisions: menu.distribution(decisions[:, order])
        return replace(menu, choices=menu.choices[:, order]).distribution
    if menu.choices is None or menu.choices.shape[1] > 1:
        raise LowDataError(f"The policy gives {menu.problem.action_space}, and these actions are labels.")
    actions = list(map(menu.problem.label, menu.choices[:, 0].tolist()))
    if isinstance(space, spaces.Discrete) and theirs.actions:
        numbers = np.array([space.start + _place(action, theirs) for action in actions])
    else:
        numbers = np.array(list(map(own.amount, actions)))
    known = ~np.isnan(numbers)
    among_theirs = replace(menu, problem=replace(menu.problem, action_space=space), choices=numbers[known, None])

    def distribution(decisions: Array) -> Distribution:
        if (lacking := decisions.any(axis=0) & ~known).any():
            action, listed = actions[lacking.argmax()], ", ".join(theirs.actions[:20])
            raise LowDataError(f"The policy takes action {action}, and the actions here are {listed}.")
        return among_theirs.distribution(decisions[:, known])

    return distribution


def _place(action: str | float, names: Names) -> float:
    """That of a label or a dose among some labels; NaN if it has none."""
    try:
        return names.action(str(names.label_of(action)))
    except LowDataError:
        return np.nan
