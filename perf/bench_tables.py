import numpy as np
import pandas as pd

import lowdata_gym as ld
from harness import Timing, side_by_side

ROWS = 1_000_000


def cases():
    rng = np.random.default_rng(0)
    states = {f"state_{i}": rng.normal(size=ROWS) for i in range(4)}
    steps = {"action": rng.integers(3, size=ROWS), "reward": rng.normal(size=ROWS)}
    transitions = pd.DataFrame(states | steps | {f"next_{name}": column + 1 for name, column in states.items()})
    visits = pd.DataFrame({"episode": np.arange(ROWS) // 50, "step": np.arange(ROWS) % 50} | states | steps)
    clinic = visits.round(2).assign(
        episode="P" + visits["episode"].astype(str),
        step=pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * visits["step"], "D"),
        action=np.array(["none", "low", "high"])[visits["action"]],
    )
    for name, frame in (
        ("a row for each transition", transitions),
        ("a row for each visit", visits),
        (
            "shuffled visits with names, dates and labels",
            clinic.rename(columns={"step": "date"}).sample(frac=1, random_state=0),
        ),
    ):
        frame.to_csv("table.csv", index=False)
        ours, theirs = side_by_side(lambda: ld.load("table.csv"), lambda: pd.read_csv("table.csv"), 2)
        yield Timing(f"A million CSV rows, {name}", ours, "`pandas.read_csv`", theirs, 1 / 1.5)
