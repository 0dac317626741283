"""Which column is what."""

import fnmatch
import re
from collections.abc import Sequence

from lowdata_gym.core import LowDataError
from lowdata_gym.data.formats.table.options import Names, Options

_INDEX = r"(_?\d+)*"
_STATE = rf"(obs|observations?|states?|state_features?|current_state|s|s_t){_INDEX}|(obs|observations?|states?)_.+"
_NEXT = re.compile(r"^(next|new)_?|_(next|prime|tp1|t_plus_1)(?=_|\d|$)")

OBVIOUS = {  # for each role, patterns from the surest down; the first that matches a column decides
    "rewards": ("rewards?", "r|r_t|rew", "clicks?|payoff"),
    "actions": (rf"actions?{_INDEX}", rf"(a|a_t|act){_INDEX}", "action_(id|index|name|taken)", "arm|item_id|treatment"),
    "terminations": ("(is_)?(terminated|terminations?|terminals?)", "(is_)?dones?"),
    "truncations": ("(is_)?(truncated|truncations?|time_?outs?)", "(is_)?dones?"),
    "episode": (
        "(episodes?|ep|eps|trajectory|traj|mdp)_?(id|index|idx|number|num|no)?",
        "(subject|patient|participant)_?(id)?",
        "id",
    ),
    "time": (
        "time_?steps?|steps?|step_(id|index|idx|number|num)|(transition|sequence)_number",
        "t|visit(_?(number|num|no))?",
        "time|time_?stamp|date_?time|(visit_)?date",
        "day|week|month",
    ),
}
_MANY = ("observations", "next_observations", "actions", "episode")


def normal(name: object) -> str:
    """A name without its letter case, spacing and punctuation."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).replace("'", "_prime").replace("+", "_plus_")
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


def recognised(names: Sequence[str], options: Options) -> int:
    """How many roles a row of names would fill, were it the header."""
    stated = [getattr(options, role) for role in (*OBVIOUS, "observations") if getattr(options, role)]
    patterns = ["|".join(patterns) for patterns in OBVIOUS.values()] + [_STATE]
    plain = list(map(normal, names))
    return sum(any(_matches(part, names) for part in _listed(given)) for given in stated) + sum(
        any(re.fullmatch(pattern, name) for name in plain) for pattern in patterns
    )


def assign(names: Sequence[str], options: Options) -> dict[str, list[str]]:
    """The columns of every role: as stated, or else by their obvious names."""
    roles: dict[str, list[str]] = {}

    def free() -> list[str]:
        taken = {name for chosen in roles.values() for name in chosen}
        return [name for name in names if name not in taken]

    for role in (*OBVIOUS, "next_observations", "observations"):
        if (stated := getattr(options, role)) is not None:
            roles[role] = _stated(role, stated, names, free())
    for role, patterns in OBVIOUS.items():
        if role not in roles:
            found = ([n for n in free() if re.fullmatch(pattern, normal(n))] for pattern in patterns)
            roles[role] = _by_number(next(filter(None, found), []))
    successors = {_NEXT.sub("", normal(name)): name for name in free() if _NEXT.search(normal(name))}
    if "observations" not in roles:
        present = [name for name in free() if name not in successors.values()]
        roles["observations"] = _by_number(
            [n for n in present if re.fullmatch(_STATE, normal(n)) or normal(n) in successors]
        )
    if "next_observations" not in roles:
        roles["next_observations"] = _partners(roles["observations"], successors)
    elif (by_state := {_NEXT.sub("", normal(n)): n for n in roles["next_observations"]}).keys() == set(
        map(normal, roles["observations"])
    ):
        roles["next_observations"] = [by_state[normal(name)] for name in roles["observations"]]
    _check(roles, names)
    return roles


def _partners(states: list[str], successors: dict[str, str]) -> list[str]:
    """The next-state column of each state column: by name, or else the obvious ones in order."""
    found = [successors[normal(name)] for name in states if normal(name) in successors]
    if found and len(found) < len(states):
        lacking = [name for name in states if normal(name) not in successors]
        raise LowDataError(f"There are next-state columns, but none for {', '.join(lacking)}; name next_observations=.")
    return found or _by_number([name for plain, name in successors.items() if re.fullmatch(_STATE, plain)])


def _by_number(names: list[str]) -> list[str]:
    """Names that differ only in their numbers, in the order of those; any others as they stand."""
    if len({re.sub(r"\d+", "", normal(name)) for name in names}) > 1:
        return names
    return sorted(names, key=lambda name: list(map(int, re.findall(r"\d+", name))))


def _listed(stated: Names) -> list[str | re.Pattern[str]]:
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


def _stated(role: str, stated: Names, names: Sequence[str], free: Sequence[str]) -> list[str]:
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


def _check(roles: dict[str, list[str]], names: Sequence[str]) -> None:
    for role, chosen in roles.items():
        if not chosen and role in ("actions", "rewards"):
            raise LowDataError(f"No column is obviously the {role[:-1]}; name it with {role}=, as {_listing(names)}")
        if len(chosen) > 1 and role not in _MANY:
            raise LowDataError(f"{role} could be {' or '.join(chosen)}; name one with {role}=.")
        if twice := [name for name in chosen if names.count(name) > 1]:
            raise LowDataError(f"The table has two columns called {twice[0]!r}; rename one.")
    if roles["next_observations"] and not roles["observations"]:
        raise LowDataError(f"No column is obviously the state; name it with observations=, as {_listing(names)}")


def _listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - 60} more" if len(names) > 60 else ""
    return f"the columns are {', '.join(filter(None, names[:60]))}{more}."
