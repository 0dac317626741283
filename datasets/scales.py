"""Compute the benchmark's figures in `scales.toml`: `python datasets/scales.py`.

They are each domain's best constant action, and the values of the candidates of its selection tasks.
"""

import lowdata_gym as ld
from lowdata_gym.benchmarking.candidates import candidates
from lowdata_gym.benchmarking.kinds.control import best_constant
from lowdata_gym.benchmarking.testbeds import NOISY_CARTPOLE, testbed
from lowdata_gym.data.domains import FOLDER, read_listed
from references import as_toml, figure

EFFORT = 2  # seconds' worth of steps for each figure


def figures(name, listed):
    domain = testbed(name)
    found = {"constant": figure(*best_constant(domain, EFFORT))}
    if listed.get("selection"):
        further = {key: policy for key, policy in candidates(name).items() if key not in ld.domain(name).policies}
        found |= {key: figure(*domain.measured(policy, EFFORT)) for key, policy in further.items()}
    return found


def floors(domain, effort):
    return {"random": figure(*domain.measured(None, effort)), "constant": figure(*best_constant(domain, EFFORT))}


if __name__ == "__main__":
    found = {name: figures(name, listed) for name, listed in read_listed("tasks.toml").items()}
    found["noisy cartpole"] = floors(NOISY_CARTPOLE, 10 * EFFORT)
    found["hiv-treatment, 20 steps"] = floors(testbed("hiv-treatment", horizon=20), 0.1)
    (FOLDER / "scales.toml").write_text(as_toml(found, "scales.py"), "utf-8")
