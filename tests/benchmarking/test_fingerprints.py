import functools
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.benchmarking.execution.plan import Plan

SOURCES = {
    "mine.py": """
import functools
import numpy as np
import near
from far import scaled

RATE, API_KEY, WEIGHTS, NAMES = 0.1, "hush", np.ones(5000), {"a", "b", "c"}
NOISE = np.random.default_rng()

class Model:
    depth: int = 3
    def fit(self):
        return 7

@functools.cache
def slow():
    return 11

def estimate(data: OnlyForTheTypeChecker, problem, policy, steps=100):
    from late import offset
    used = RATE, API_KEY, WEIGHTS, NAMES, NOISE
    return near.f() + scaled() + offset() + Model().fit() + slow()

def unrelated():
    return 13
""",
    "near.py": "import deep\ndef f():\n    return deep.VALUE + 17\n",
    "deep.py": "VALUE = 19\n",
    "far.py": "SCALE = 23\ndef scaled():\n    return SCALE\n",
    "late.py": "def offset():\n    return 29\n",
}


def settings(task, algorithm):
    plan = Plan(0, None)
    plan.add(task, {"mine": algorithm}, [10], 2)
    return plan


def toy(behaviour=None):
    return ld.EvaluationTask("toy", "LowData/AdditiveToy-v0", 4, behaviour, reference=-0.75)


@pytest.fixture
def edited(monkeypatch):
    """The plan for `mine.py:estimate` after an edit to any of the files, as a new process would load them."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def plan(old="", new=""):
        for name, text in SOURCES.items():
            Path(name).write_text(text.replace(old, new))
        found = settings(toy(), ld.load_code("mine.py:estimate"))
        for name in [name for name in sys.modules if f"{name}.py" in SOURCES or name.startswith("_mine_")]:
            del sys.modules[name]
        return found

    return plan


@pytest.mark.parametrize("old", ["0.1", "5000", '"c"', "int = 3", "n 7", "n 11", "100", "17", "19", "23", "29"])
def test_an_edit_to_anything_that_an_algorithm_reaches_stops_a_resume(edited, old):
    stored = edited().settings
    with pytest.raises(ld.LowDataError, match="mine has changed"):
        edited(old, old.replace('"c', '"d') if '"' in old else f"{old}1").require_continuing(stored, "out")


@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("13", "14"), ("VALUE = 19", "VALUE = 19  # a remark"), ("class M", "\nclass M")]
)
def test_other_edits_do_not(edited, old, new):
    assert edited(old, new).settings == edited().settings


def test_settings_keep_hyperparameters_and_libraries_but_no_secret(edited):
    task = edited().settings["tasks"]["toy"]
    assert task["hyperparameters"]["mine"] == {"steps": 100, "RATE": 0.1}
    assert task["libraries"]["mine"] == {"numpy": np.__version__}
    bound = settings(toy(), functools.partial(lambda d, p, policy, **more: 0, k=3, token="hush", kind="soft")).settings
    assert bound["tasks"]["toy"]["hyperparameters"]["mine"] == {"k": 3, "kind": "soft"}
    assert "hush" not in json.dumps([task, bound])


def test_another_behaviour_stops_a_resume_even_if_the_first_rows_agree():
    first, second = (settings(toy(ld.epsilon_greedy(4, epsilon)), lb.mfmc) for epsilon in (1e-5, 2e-5))
    with pytest.raises(ld.LowDataError, match="toy code has changed"):
        second.require_continuing(first.settings, "out")
