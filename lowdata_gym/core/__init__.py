"""The types that every other part speaks: all that an algorithm needs, and no I/O."""

from lowdata_gym.core.actor import Actor
from lowdata_gym.core.checks import checked
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.concatenation import concatenate
from lowdata_gym.core.errors import LowDataError, NotApplicable, counting_number
from lowdata_gym.core.estimate import Estimate
from lowdata_gym.core.features import features_of, split
from lowdata_gym.core.policy import Policy, batched
from lowdata_gym.core.problem import Lipschitz, Precision, Problem
from lowdata_gym.core.simulator import Simulation, Simulator
from lowdata_gym.core.transitions import Transitions

__all__ = [
    "Actor",
    "Array",
    "Column",
    "Estimate",
    "Lipschitz",
    "LowDataError",
    "NotApplicable",
    "Policy",
    "Precision",
    "Problem",
    "Simulation",
    "Simulator",
    "Space",
    "Transitions",
    "batched",
    "checked",
    "concatenate",
    "counting_number",
    "features_of",
    "split",
]
