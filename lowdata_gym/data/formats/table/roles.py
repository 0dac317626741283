"""Which column is what."""

import fnmatch
import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real

from lowdata_gym.core import LowDataError
from lowdata_gym.data.formats.steps import ColumnNames
from lowdata_gym.data.formats.table.options import STAGE_ROLES, Options

_INDEX = r"(_?\d+)*"
STATE = rf"(obs|observations?|states?|state_features?|current_state|s|s_t){_INDEX}|(obs|observations?|states?)_.+"
_NEXT = re.compile(r"^(next|new)_?|_(next|prime|tp1|t_plus_1)(?=_|\d|$)")

STEP = "time_?steps?|steps?|step_(id|index|idx|number|num)|(transition|sequence)_number"
_VISIT = "visit(_?(number|num|no))?"
COUNTER = f"{STEP}|t|{_VISIT}"
MAYBE_TIME = "(stage|period|cycle|round|session|wave|occasion)(_?(number|num|no))?"
"""Names that order the rows only if no subject repeats a value: a stage may be a tumour's."""

OBVIOUS = {  # for each role, patterns from the surest down; the first that matches a column decides
    "rewards": ("rewards?", "r|r_t|rew", "clicks?|payoff"),
    "actions": (rf"actions?{_INDEX}", rf"(a|a_t|act){_INDEX}", "action_(id|index|name|taken)", "arm|item_id|treatment"),
    "probabilities": ("action_prob(ability)?", "probability"),
    "terminations": ("(is_)?(terminateds?|terminations?|terminals?)", "(is_)?dones?"),
    "truncations": ("(is_)?(truncateds?|truncations?|time_?outs?)", "(is_)?dones?"),
    "episode": (
        "(episodes?|ep|eps|trajectory|traj|mdp)_?(id|index|idx|number|num|no)?",
        "(subject|patient|participant)_?(id)?",
        "id",
    ),
    "time": (STEP, f"t|{_VISIT}", "time|time_?stamp|date_?time|(visit_)?date", "day|week|month", MAYBE_TIME),
}
_ROLES = ("costs", "dropouts", *OBVIOUS, "next_observations", "observations", "constant")
_MANY = ("observations", "next_observations", "actions", "episode", "constant")
_OF_A_SUBJECT = (*STAGE_ROLES, "episode")

Roles = dict[str, list[str]]
"""The columns of each role."""


def normal(name: object) -> str:
    """A name without its letter case, spacing and punctuation."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).replace("'", "_prime").replace("+", "_plus_")
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


def recognised(names: Sequence[str], options: Options) -> int:
    """How many roles a row of names would fill, were it the header."""
    stated = [getattr(options, role) for role in _ROLES if getattr(options, role)]
    stated += [given for stage in options.stages or () for given in stage.values() if given]
    patterns = ["|".join(patterns) for patterns in OBVIOUS.values()] + [STATE]
    plain = list(map(normal, names))
    by_statement = sum(any(_matches(part, names) for part in _listed(given)) for given in stated)
    return by_statement + sum(any(re.fullmatch(pattern, name) for name in plain) for pattern in patterns)


def assign(names: Sequence[str], options: Options) -> Roles:
    """The columns of every role: as stated, or else by their obvious names."""
    roles: Roles = {}

    def free() -> list[str]:
        taken = {name for chosen in roles.values() for name in chosen}
        return [name for name in names if name not in taken]

    for role in _ROLES:
        if (stated := getattr(options, role)) is not None:
            roles[role] = _stated(role, stated, names, free() if role != "constant" else names)
        elif role in ("costs", "dropouts", "constant") or (options.one_step and role not in _OF_A_SUBJECT):
            roles[role] = []
    if roles["costs"]:
        roles["rewards"] = []
    if options.one_step:
        roles.setdefault("probabilities", [])
    for role in OBVIOUS:
        if role not in roles:
            roles[role] = _obvious(role, free())
    if not roles["time"] and options.time is None and not options.one_step:  # the visit may be a part of the state too
        counters = f"{STEP}|{_VISIT}|week|{MAYBE_TIME}"
        roles["time"] = [name for name in roles.get("observations", ()) if re.fullmatch(counters, normal(name))][:1]
    successors = {_NEXT.sub("", normal(name)): name for name in free() if _NEXT.search(normal(name))}
    if "observations" not in roles:
        present = [name for name in free() if name not in successors.values()]
        roles["observations"] = _by_number(
            [n for n in present if re.fullmatch(STATE, normal(n)) or normal(n) in successors]
        )
    if "next_observations" not in roles:
        roles["next_observations"] = _partners(roles["observations"], successors)
    else:
        by_state = {_NEXT.sub("", normal(name)): name for name in roles["next_observations"]}
        if by_state.keys() == set(map(normal, roles["observations"])):
            roles["next_observations"] = [by_state[normal(name)] for name in roles["observations"]]
    _check(roles, names)
    return roles


def assign_stages(names: Sequence[str], options: Options) -> list[Roles]:
    """The columns of every role in each stage. Only the subject's id is found without being stated."""
    stages = []
    for stage in options.stages or ():
        roles: Roles = {role: [] for role in _ROLES}
        roles |= {role: _stated(role, stated, names, names) for role, stated in stage.items() if stated}
        if roles["rewards"] and roles["costs"]:
            raise LowDataError("A stage has rewards or costs, not both.")
        _check_counts(roles, names)
        stages.append(roles)
    stages[0]["episode"] = [names[place] for place in identifiers(names, options)]
    return stages


def identifiers(names: Sequence[str], options: Options) -> list[int]:
    """The places of the columns that identify a subject."""
    if options.episode is not None:
        chosen = _stated("episode", options.episode, names, names)
    else:
        in_state = [name for part in _listed(options.observations or []) for name in _matches(part, names)]
        chosen = _obvious("episode", [name for name in names if name not in in_state])
    return [names.index(name) for name in chosen]


def stated_values(names: Sequence[str], options: Options) -> dict[str, dict[str, float]]:
    """For each column in `values=`, the number of each label. Those of a list are 0, 1, 2 and so on."""
    found = {}
    for part, given in (options.values or {}).items():
        numbers = dict(zip(given, itertools.count())) if isinstance(given, list | tuple) else given
        if not isinstance(numbers, Mapping) or not numbers or not all(isinstance(n, Real) for n in numbers.values()):
            raise LowDataError(f"values for {part!r} must be a list of labels, or a dict of their numbers: {given!r}.")
        for name in _stated("values", part, names, names):
            found[name] = {str(label): float(number) for label, number in numbers.items()}
    return found


def _obvious(role: str, names: Sequence[str]) -> list[str]:
    found = ([name for name in names if re.fullmatch(pattern, normal(name))] for pattern in OBVIOUS[role])
    return _by_number(next(filter(None, found), []))


def _partners(states: list[str], successors: dict[str, str]) -> list[str]:
    """The next-state column of each state column: by name, or else the obvious ones in order."""
    found = [successors[normal(name)] for name in states if normal(name) in successors]
    if found and len(found) < len(states):
        lacking = [name for name in states if normal(name) not in successors]
        raise LowDataError(f"There are next-state columns, but none for {', '.join(lacking)}; name next_observations=.")
    return found or _by_number([name for plain, name in successors.items() if re.fullmatch(STATE, plain)])


def _by_number(names: list[str]) -> list[str]:
    """Names that differ only in their numbers, in the order of those; any others as they stand."""
    if len({re.sub(r"\d+", "", normal(name)) for name in names}) > 1:
        return names
    return sorted(names, key=lambda name: list(map(int, re.findall(r"\d+", name))))


def _listed(stated: ColumnNames) -> list[str | re.Pattern[str]]:
    return list(stated) if isinstance(stated, list | tuple) else [stated]  # type: ignore[list-item]


def _matches(part: str | re.Pattern[str], names: Sequence[str]) -> list[str]:
    if isinstance(part, re.Pattern):
        return [name for name in names if part.fullmatch(name)]
    part = str(part)
    if part in names:
        return [part]
    if "*" in part or "?" in part or ("[" in part and normal(part) not in map(normal, names)):
        return [
            n for n in names if any(fnmatch.fnmatchcase(form, part.casefold()) for form in (n.casefold(), normal(n)))
        ]
    return [name for name in names if normal(name).replace("_", "") == normal(part).replace("_", "")]


def _stated(role: str, stated: ColumnNames, names: Sequence[str], free: Sequence[str]) -> list[str]:
    chosen = []
    for part in _listed(stated):
        found = _matches(part, names)
        if len(found) > 1:  # a pattern leaves alone the columns of other roles, and "state*" the next state's
            found = [name for name in found if name in free]
            if role == "observations":
                found = [name for name in found if not _NEXT.search(normal(name))] or found
        if not found:
            raise LowDataError(f"{role}={part!r} matches no column; {_listing(names)}")
        chosen += _by_number(found)
    return chosen


def _check(roles: Roles, names: Sequence[str]) -> None:
    for role, chosen in (("rewards", roles["rewards"] + roles["costs"]), ("actions", roles["actions"])):
        if not chosen:
            raise LowDataError(f"No column is obviously the {role[:-1]}; name it with {role}=, as {_listing(names)}")
    if roles["next_observations"] and not roles["observations"]:
        raise LowDataError(f"No column is obviously the state; name it with observations=, as {_listing(names)}")
    _check_counts(roles, names)


def _check_counts(roles: Roles, names: Sequence[str]) -> None:
    repeated = {name for name, count in Counter(names).items() if count > 1}
    for role, chosen in roles.items():
        if len(chosen) > 1 and role not in _MANY:
            raise LowDataError(f"{role} could be {' or '.join(chosen)}; name one with {role}=.")
        if twice := [name for name in chosen if name in repeated]:
            raise LowDataError(f"The table has two columns called {twice[0]!r}; rename one.")


def _listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - 60} more" if len(names) > 60 else ""
    return f"the columns are {', '.join(filter(None, names[:60]))}{more}."
