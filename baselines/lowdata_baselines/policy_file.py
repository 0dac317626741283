"""A learnt policy in an HDF5 file: arrays and JSON texts, and nothing that runs. `docs/learning.md` has the layout."""

import errno
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.policy import Assessment, LearntPolicy
from lowdata_baselines.learning.support import Restrictions
from lowdata_baselines.learning.trees import NODE, Trees
from lowdata_gym.core import Estimate, LowDataError, Problem, columns
from lowdata_gym.core.names import Names
from lowdata_gym.data.hdf5.access import named, opened
from lowdata_gym.data.header import build_space, describe_space, require_known_version
from lowdata_gym.data.replacing import replacing

FORMAT, FORMAT_VERSION = "lowdata-policy", 1


def save_policy(policy: LearntPolicy, path: str | os.PathLike[str], overwrite: bool) -> None:
    """Write the file whole, or not at all."""
    path, menu, problem = Path(path).expanduser(), policy.menu, policy.menu.problem
    if path.exists() and not overwrite:
        raise FileExistsError(errno.EEXIST, "The file exists; pass overwrite=True to replace it", str(path))
    assessment = vars(policy).get("assessment")
    header = {
        "observation_space": describe_space(problem.observation_space),
        "action_space": describe_space(problem.action_space),
        "horizon": problem.horizon,
        "discount": float(problem.discount),
        "names": problem.names and asdict(problem.names),
        "by_stage": menu.by_stage,
        "fills": policy.fills,
        "rule": policy.describe(),
        "assessment": assessment and list(map(asdict, assessment)),
    }
    with replacing(path, path.with_name(f"{path.name}.partial")) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, header=json.dumps(header))
        file.update(limits=menu.limits, gaps=menu.gaps)
        file.update({f"restrictions/{name}": array for name, array in menu.restrictions._asdict().items()})
        if menu.choices is not None:
            file["choices"] = menu.choices
        for first, trees in policy.periods.items():
            fields = {field: trees.nodes[field] for field in NODE.names or ()}
            for name, array in (fields | {"values": trees.values, "roots": trees.roots}).items():
                file.create_dataset(f"periods/{first}/{name}", data=array, compression="gzip", shuffle=True)


def load_policy(path: str | os.PathLike[str]) -> LearntPolicy:
    """The policy that `policy.save` or `lowdata learn` wrote. Opening the file runs nothing.

    Args:
        path: The file.

    Raises:
        LowDataError: The file holds no policy, is damaged, or is from a later release.

    Examples:
        >>> data = ld.load("bandit/three-arms-v0")
        >>> lb.learn(data, ld.Problem.of(data, horizon=1)).save("policy.h5")
        >>> int(lb.load_policy("policy.h5")(0, 0))
        1
    """
    with opened(Path(path).expanduser()) as file:
        if file.attrs.get("format") != FORMAT:
            raise LowDataError(f"{path} holds no policy; one is written by policy.save, or by lowdata learn.")
        require_known_version(path, int(file.attrs["format_version"]), FORMAT_VERSION)
        header = json.loads(file.attrs["header"])
        states, actions = build_space(header["observation_space"]), build_space(header["action_space"])
        problem = Problem(states, actions, None, header["horizon"], header["discount"], names=_names(header["names"]))
        choices = named(file, "choices") if "choices" in set(file) else None
        restrictions = Restrictions(**named(file, "restrictions"))
        menu = Menu(problem, choices, named(file, "limits"), header["by_stage"], restrictions, named(file, "gaps"))
        periods = {int(first): _trees(arrays) for first, arrays in named(file, "periods").items()}
        width = columns.line_width(states)
        if 0 not in periods or not all(trees.are_sound(width, menu.limits.shape[2]) for trees in periods.values()):
            raise LowDataError(f"{path} is damaged: its trees do not hold together.")
        policy = LearntPolicy(menu, periods, header["fills"])
        policy.rule = header["rule"]
        if header["assessment"]:
            policy.assessment = Assessment(*map(_estimate, header["assessment"]))
        return policy


def _trees(arrays: dict[str, Any]) -> Trees:
    nodes = np.empty(len(arrays["cut"]), NODE)
    for field in NODE.names or ():
        nodes[field] = arrays[field]
    return Trees(nodes, np.ascontiguousarray(arrays["values"], np.float64), np.asarray(arrays["roots"], np.int64))


def _names(stored: dict[str, Any] | None) -> Names | None:
    if stored is None:
        return None
    repeated = {int(t): (variables, flag) for t, (variables, flag) in stored["repeated_actions"].items()}
    observations, actions, parts = (tuple(stored[key]) for key in ("observations", "actions", "action_parts"))
    return Names(observations, actions, stored["values"], stored["first_stages"], repeated, parts)


def _estimate(stored: dict[str, Any]) -> Estimate:
    return Estimate(stored["value"], None, tuple(stored["interval"]), tuple(stored["notes"]), stored["level"])
