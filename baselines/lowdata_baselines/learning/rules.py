"""A short rule that follows a policy: a small tree, in the data's own names."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.states import some_rows
from lowdata_gym.core import Array, Column, Transitions, columns
from lowdata_gym.core.names import MISSING, Names, state_names

_MOST_ROWS, _MOST_LINES = 5000, 6
_STAGES_APART = 4  # with no more, each stage has a rule of its own
_WORTH_A_LINE = 0.02  # of the agreement
_SURE = 0.9  # the probability from which a line names its action alone
_STEP = "step"


class _Line(NamedTuple):
    """For each feature that it tests, the interval (low, high] that it asks for; and the rows that meet it."""

    intervals: dict[int, tuple[float, float]]
    rows: Array


class Logged(NamedTuple):
    """A policy's decisions in some logged states. The last of the features is the step."""

    names: list[str]
    features: Array
    decisions: Array


def logged_decisions(menu: Menu, decide: Callable[[int, Column], Array], data: Transitions, most: int) -> Logged:
    """Those of up to `most` rows at which there was a decision to take."""
    problem = menu.problem
    rows = np.flatnonzero(menu.decided(data.timesteps, data.observations))
    rows = rows[some_rows(len(rows), most)]
    stages, states = data.timesteps[rows].clip(0) % problem.horizon, columns.take(data.observations, rows)
    decisions = np.empty((len(rows), menu.limits.shape[2]))
    for t in np.unique(stages).tolist():
        decisions[stages == t] = decide(t, columns.take(states, stages == t))
    names = state_names(problem.observation_space, problem.names)
    return Logged([*names, _STEP], np.column_stack([columns.as_lines(states), stages]), decisions)


def described(menu: Menu, decide: Callable[[int, Column], Array], data: Transitions) -> str:
    """The rule, judged on the logged states."""
    names, features, decisions = logged_decisions(menu, decide, data, _MOST_ROWS)
    stages = features[:, -1].astype(int)
    if not menu.by_stage or not 1 < len(np.unique(stages)) <= _STAGES_APART:
        return _rule(menu, names, features, decisions)
    rules = {t: _rule(menu, names, features[stages == t], decisions[stages == t]) for t in np.unique(stages)}
    return "\n".join(f"At step {t}:\n  " + rule.replace("\n", "\n  ") for t, rule in rules.items())


def _rule(menu: Menu, names: list[str], features: Array, decisions: Array) -> str:
    """The fewest lines that follow the decisions nearly as well as the most would."""
    targets = decisions if menu.choices is None else np.eye(decisions.shape[1])[decisions.argmax(axis=1)]
    candidates = [_lines(features, targets, count) for count in range(1, _MOST_LINES + 1)]
    agreements = np.array([_agreement(menu, lines, targets) for lines in candidates])
    best = int((agreements - _WORTH_A_LINE * np.array(list(map(len, candidates)))).argmax())
    said = []
    for line in candidates[best]:
        tests = [_test(menu.problem.names, names[j], features[:, j], *ends) for j, ends in line.intervals.items()]
        action = _action(menu, decisions[line.rows], targets[line.rows])
        said.append(f"If {' and '.join(tests)}: {action}" if tests else f"Always: {action}")
    states = "the logged states"
    if menu.problem.names and _has_bystanders(menu.problem.names, features[:, -1]):
        states += " that had a decision to take"
    if menu.choices is None:
        said.append(f"This explains {agreements[best]:.0%} of the variance of the policy's actions in {states}.")
    else:
        said.append(f"This gives the policy's likeliest action in {agreements[best]:.0%} of {states}.")
    return "\n".join(said)


def _has_bystanders(names: Names, stages: Array) -> bool:
    """Whether some subjects at these stages had no decision."""
    return bool(np.isin(stages, list(names.repeated_actions)).any())


def _lines(features: Array, targets: Array, count: int) -> list[_Line]:
    from sklearn.tree import DecisionTreeRegressor

    everyone = _Line({}, np.arange(len(features)))
    if count == 1:
        return [everyone]
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in features.T])
    scaled = targets / (np.ptp(targets) or 1)
    tree = DecisionTreeRegressor(max_leaf_nodes=count, random_state=0).fit(ranks, scaled).tree_

    def below(node: int, line: _Line) -> Iterator[_Line]:
        if (j := int(tree.feature[node])) < 0:
            yield line
            return
        is_left, values = ranks[line.rows, j] <= tree.threshold[node], features[line.rows, j]
        cut = _roundest(values[is_left].max(), values[~is_left].min())
        low, high = line.intervals.get(j, (-np.inf, np.inf))
        yield from below(tree.children_left[node], _Line(line.intervals | {j: (low, cut)}, line.rows[is_left]))
        yield from below(tree.children_right[node], _Line(line.intervals | {j: (cut, high)}, line.rows[~is_left]))

    return list(below(0, everyone))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not at, `high`."""
    if low <= 0 < high:
        return 0.0
    tries = (float(f"{near:.{digits}g}") for digits in range(1, 18) for near in ((low + high) / 2, low))
    return next(cut for cut in tries if low <= cut < high)


def _agreement(menu: Menu, lines: list[_Line], targets: Array) -> float:
    if menu.choices is not None:
        return float(sum(targets[line.rows].sum(axis=0).max() for line in lines) / len(targets))
    left = sum(len(line.rows) * targets[line.rows].var(axis=0).sum() for line in lines) / len(targets)
    total = targets.var(axis=0).sum()
    return float(1 - left / total) if total > 1e-18 * np.mean(targets**2) else 1.0


def _test(names: Names | None, name: str, logged: Array, low: float, high: float) -> str:
    """low < the feature ≤ high, in words."""
    variable = names.variable(name) if names else name
    negation = "" if high == np.inf else "not "
    if name == variable + MISSING:
        return f"{variable} is {negation}missing"
    if names and name != variable:
        label = name[len(variable) + 1 :]
        others = [other for other in names.values[variable] if other != label]
        is_either = len(others) == 1 and variable + MISSING not in names.observations
        return f"{variable} is {others[0] if negation and is_either else negation + label}"
    if names and name in names.values:
        return f"{name} is {' or '.join(label for label, number in names.values[name].items() if low < number <= high)}"
    if len(values := np.unique(logged)) == 2:
        return f"{name} is {values[int(high == np.inf)]:.6g}"
    if np.isfinite([low, high]).all():
        return f"{low:.15g} < {name} <= {high:.15g}"
    return f"{name} > {low:.15g}" if high == np.inf else f"{name} <= {high:.15g}"


def _action(menu: Menu, decisions: Array, targets: Array) -> str:
    if menu.choices is None:
        return f"about {_shown(menu, menu.actions(decisions.mean(axis=0, keepdims=True))[0], 3)}"
    place = int(targets.sum(axis=0).argmax())
    action = _shown(menu, menu.problem.label(menu.actions(menu.choices)[place]), 6)
    chance = decisions[:, place].mean()
    return action if chance >= _SURE else f"{action} ({chance:.0%} of the time)"


def _shown(menu: Menu, action: Any, digits: int) -> str:
    if isinstance(action, str):
        return action
    numbers = [f"{number:.{digits}g}" for number in np.ravel(action)]
    if menu.problem.names and (parts := menu.problem.names.action_parts):
        return ", ".join(f"{name} = {number}" for name, number in zip(parts, numbers, strict=True))
    return numbers[0] if len(numbers) == 1 else f"({', '.join(numbers)})"
