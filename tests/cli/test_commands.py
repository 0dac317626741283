import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import lowdata_gym as ld

MINE = """
import lowdata_gym as ld

def policy(t, state):
    return -state / 2

def treat(t, state):
    return int(state[0] > 0)

def estimate(data, problem, policy, rng):
    return problem.horizon * data.rewards.mean()
"""


@pytest.fixture(autouse=True)
def users_code(in_scratch_folder):
    Path("mine.py").write_text(MINE)


def test_sample_info_evaluate(lowdata):
    lowdata("sample", "SinSystem-v0", "a.h5", "-n", 400, "--design", "grid", "--set", "noise_width=0")
    info = json.loads(lowdata("info", "a.h5", "--json", "--plot", "a.png"))
    assert (info["rows"], info["deterministic"], info["env_kwargs"]) == (400, True, {"noise_width": 0})
    result = json.loads(
        lowdata(
            "evaluate", "a.h5", "--policy", "mine.py:policy", "--policy-lipschitz", 0.5, "--json", "--plot", "b.png"
        )
    )
    assert result["bounds"][0] < result["value"] == pytest.approx(2.32844, abs=1e-3)
    assert "--policy-lipschitz" in lowdata("evaluate", "a.h5", "--policy", "mine.py:policy")
    assert Path("a.png").stat().st_size > 10_000 < Path("b.png").stat().st_size


def test_record_refuses_to_replace_and_appends_fresh_episodes(lowdata):
    lowdata("record", "CartPole-v1", "a.h5", "-n", 30)
    assert "--append" in lowdata("record", "CartPole-v1", "a.h5", fails=True)
    assert "60 transitions" in lowdata("record", "CartPole-v1", "a.h5", "-n", 30, "--append")
    assert ld.load("a.h5")[:30] != ld.load("a.h5")[30:]


def test_a_real_table_becomes_an_estimate(lowdata, logs):
    assert "5,000 transitions" in lowdata("convert", logs / "subjects.csv", "a.h5")
    first = ld.load("a.h5")[0]
    assert [
        first.observations.item(),
        first.actions.item(),
        first.rewards.item(),
        first.next_observations.item(),
    ] == pytest.approx([1.32434536, 1, 1.52434536, -0.81372214])
    result = json.loads(lowdata("evaluate", "a.h5", "--policy", "mine.py:treat", "--json"))
    assert result["interval"][0] < result["value"] < result["interval"][1]


def test_measuring_by_hand_until_the_plan_is_proven(lowdata):
    Path("lab.csv").write_text(
        "state,action,reward,next_state\n" + "".join(f"0,{a},{a / 10 - 0.2:.1f},{a / 10 - 0.2:.1f}\n" for a in range(5))
    )
    stated = "lab.csv", "--start=-0.65", "--horizon", 3, "--deterministic", "--lipschitz", 1, 1
    for _ in range(8):
        if (advice := json.loads(lowdata("suggest", *stated, "--json")))["proven"]:
            break
        reached = advice["state"][0] + advice["action"] / 10 - 0.2
        with Path("lab.csv").open("a") as file:
            file.write(f"{advice['state'][0]:.2f},{advice['action']},{reached:.2f},{reached:.2f}\n")
    assert "stop measuring" in lowdata("suggest", *stated)
    plan = json.loads(lowdata("plan", *stated, "--json"))
    assert (plan["actions"], plan["lower_bound"]) == ([4, 4, 4], pytest.approx(-0.75))


def test_plan_draws_two_dimensions(lowdata):
    assert "best plan" in lowdata("plan", "puddle-world/random-episodes-v0", "--plot", "plan.png")
    assert Path("plan.png").stat().st_size > 10_000


def test_a_users_function_beside_a_baseline(lowdata):
    assert "ready" in lowdata("check", "mine.py:estimate")
    shown = lowdata(
        "benchmark", "sin-evaluation", "-a", "mfmc", "-a", "mine.py:estimate", "--sizes", "100,400", "--seeds", 3
    )
    runs = pd.read_csv("lowdata-benchmark-1/runs.csv")
    assert (len(runs), runs["error"].isna().all(), "n = 400" in shown) == (12, True, True)
    assert len(json.loads(lowdata("report", "lowdata-benchmark-1", "--json"))["summary"]) == 4
    assert Path("lowdata-benchmark-1/curves.pdf").exists()


def test_help_describes_every_command_and_loads_nothing_heavy():
    code = "import sys, lowdata_launcher as l; l.main(['--help'], standalone_mode=False); print('numpy' in sys.modules)"
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).partition("Commands:\n")[2].splitlines()
    assert (len([line for line in lines if len(line.split()) > 3]), lines[-1]) == (16, "False")


def test_list_and_reproduce(lowdata):
    assert all(
        name in lowdata("list") for name in ("LowData/Bandit-v0", "sin-system/grid-2500-v0", "toy-sampling", "kl-ucb")
    )
    assert "DIFFERS" not in lowdata("reproduce", "trajectories")
    assert len(pd.read_csv("lowdata-figures/trajectories.csv")) == 15


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info absent.h5", "absent.h5: No such file"),
        ("info mine.py", "column"),
        ("sample CartPole-v1 a.h5", "lowdata record"),
        ("sample SinSystem-v0 a.h5 --design grid -n 99", "n=81 or n=100"),
        ("record Cartpole-v1 a.h5", "CartPole"),
        ("record CartPole-v1 a.h5 --policy mine.py:polcy", "did you mean policy"),
        ("record CartPole-v1 a.h5 --policy mine.py:estimate", "(t, state)"),
        ("plan sutton-puddle/uniform-400-v0", "--deterministic"),
        ("evaluate additive-toy/start-v0 --policy 4,4,4 --level 5", "level"),
        ("convert mine.py mine.py --overwrite", "itself"),
    ],
)
def test_bad_input_is_one_line_and_leaves_no_file(lowdata, line, message):
    assert message in lowdata(*line.split(), fails=True)
    assert [path.name for path in Path().iterdir()] == ["mine.py"]
