import numpy as np

import lowdata_gym as ld
from lowdata_gym.benchmarking.reports.ledger import BLANK


def results(values, measure="rmse", reference=0.0, seed=0, task="t", data="same", **more):
    """Results from {(algorithm, size): each seed's value}. Further columns are functions of the value."""
    runs = [
        BLANK
        | {"task": task, "algorithm": name, "size": size, "seed": i, "value": value, "reference": reference}
        | {"error": "failed" if np.isnan(value) else None}
        | {key: column(value) for key, column in more.items()}
        for (name, size), some in values.items()
        for i, value in enumerate(some)
    ]
    kind = "evaluation" if measure == "rmse" else "control"
    stated = {"version": 0, "kind": kind, "measure": measure, "goal": None, "sizes": [], "seeds": 0, "data": data}
    return ld.Results.of(
        runs, {"seed": seed, "tasks": {task: stated | {"algorithms": {}}}, "versions": {"python": "3"}}
    )
