import json
import pickle
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import lowdata_baselines as lb
import lowdata_gym as ld

ROLES = {"actions": "arm", "rewards": "score", "one_step": True, "missing": "keep"}


@pytest.fixture(scope="module")
def trial():
    """The drug helps women over 50, and harms anyone else."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(30, 70, 500), "sex": rng.choice(["female", "male"], 500)})
    table["arm"] = np.where((table.age > 50) & (table.sex == "female"), "drug", "placebo")
    table["weight"] = np.where(rng.random(500) < 0.2, np.nan, rng.normal(70, 9, 500))
    return table.assign(score=rng.normal(size=500))


@pytest.fixture(scope="module")
def policy(trial):
    data = ld.load(trial, observations=["age", "sex", "weight"], **ROLES)
    return lb.behaviour_cloning(data, ld.Problem.of(data))


def test_the_rule_is_in_the_datas_own_words(policy):
    lines = policy.describe().splitlines()
    assert {"If age > 50 and sex is female: drug", "If sex is female and age > 50: drug"} & set(lines)
    assert (len(lines), re.findall(r"\d+%", lines[-1])) == (4, ["100%"])


def test_predict_reads_columns_and_labels_as_people_type_them(policy, trial):
    typed = pd.DataFrame(
        {"id": [7, 8], "Weight": ["NA", 60], " SEX": ["Female ", "male"], "Age": ["66", 66]}, ["a", "b"]
    )
    assert policy.predict(typed).to_dict() == {"a": "drug", "b": "placebo"}
    assert policy.predict(trial).tolist() == trial.arm.tolist()
    assert policy.predict(trial[:0]).tolist() == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"sex": "other"}, "female, male"), ({"age": np.nan}, "blank"), ({"age": "old"}, "not a number")],
)
def test_predict_refuses_what_it_cannot_read(policy, trial, changes, message):
    with pytest.raises(ld.LowDataError, match=message):
        policy.predict(trial.assign(**changes))
    with pytest.raises(ld.LowDataError, match="no columns called 'sex'"):
        policy.predict(trial.drop(columns="sex"))


def test_on_another_table_it_goes_by_names(policy, trial):
    other = ld.load(trial, observations=["weight", "sex", "age"], action_space=["placebo", "drug"], **ROLES)
    assert np.array_equal(ld.Actor.of(policy, ld.Problem.of(other))(0, other.observations), other.actions)


def test_doses_go_by_their_value_whether_or_not_they_are_labels(trial):
    table = trial.assign(arm=np.where(trial.arm == "drug", 2, 4))
    forms = [
        ld.load(table, observations=["age", "sex"], action_space=a, **ROLES) for a in (None, [4, 1, 2], "continuous")
    ]
    for learnt_on in forms:
        clone = lb.behaviour_cloning(learnt_on, ld.Problem.of(learnt_on))
        for other in forms:
            assert np.array_equal(ld.Actor.of(clone, ld.Problem.of(other))(0, other.observations), other.actions)


def test_an_action_that_another_table_lacks_matters_only_if_it_is_taken():
    def table(doses):
        rng = np.random.default_rng(0)
        frame = pd.DataFrame({"x": rng.normal(size=120), "dose": rng.choice(doses, 120)})
        frame["y"] = -abs(frame.dose - 10) + 0.1 * rng.normal(size=120)
        data = ld.load(frame, observations="x", actions="dose", rewards="y", one_step=True, action_space=doses)
        return data, ld.Problem.of(data)

    policy = lb.learn(*table([0, 5, 10]))
    assert lb.evaluate(*table([0, 10, 20]), policy).value == pytest.approx(0, abs=0.1)
    with pytest.raises(ld.LowDataError, match="takes action 10, and the actions here are 0, 5, 20"):
        lb.evaluate(*table([0, 5, 20]), policy)


@pytest.mark.parametrize("amounts", [[0, 2.5], np.linspace(0, 2.5, 50)])
def test_the_columns_of_an_action_go_by_name(amounts):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200)} | {name: rng.choice(amounts, 200) for name in "uvw"})
    frame["y"] = frame.u - frame.v + 0.1 * rng.normal(size=200)
    data, swapped, other = (
        ld.load(frame, observations="x", actions=list(names), rewards="y", one_step=True)
        for names in ("uv", "vu", "uw")
    )
    lb.learn(data, ld.Problem.of(data)).save("policy.h5")
    policy = lb.load_policy("policy.h5")
    assert lb.evaluate(swapped, ld.Problem.of(swapped), policy).value > 2
    assert "u = " in policy.describe()
    assert policy.predict({"x": 0}).u.item() > 2
    assert np.array_equal(ld.concatenate([data, swapped]).actions, np.vstack([data.actions] * 2))
    with pytest.raises(ld.LowDataError, match="made of u, v, and the other of u, w"):
        lb.evaluate(other, ld.Problem.of(other), policy)


def test_labels_are_not_taken_for_numbers(policy, trial):
    coded = ld.load(trial.assign(arm=1 * (trial.arm == "drug")), observations=["age", "sex", "weight"], **ROLES)
    with pytest.raises(ld.LowDataError, match="with labels"):
        lb.evaluate(coded, ld.Problem.of(coded), policy)


def test_another_tables_blanks_are_filled_as_in_the_first(trial):
    table = trial.assign(arm=np.where(trial.weight > 80, "drug", "placebo"))
    first, heavier = (
        ld.load(each, observations="weight", **ROLES) for each in (table, table.assign(weight=table.weight + 50))
    )
    clone = lb.behaviour_cloning(first, ld.Problem.of(first))
    assert clone.probability(0, heavier.observations, heavier.actions)[table.weight.isna()].min() > 0.9


def test_a_dict_state_is_read_and_described_by_its_keys():
    states = dict(zip(("zeta", "alpha"), np.random.default_rng(0).normal(size=(2, 200, 1)), strict=True))
    data = ld.Transitions(
        states, 1 * (states["zeta"][:, 0] > 0), np.zeros(200), states, terminations=np.ones(200, bool)
    )
    clone = lb.behaviour_cloning(data, ld.Problem.of(data))
    assert clone.describe().startswith("If zeta <= ")
    assert [clone.predict(each).item() for each in ({"zeta": 2, "alpha": -2}, {"alpha": -2, "zeta": 2})] == [1, 1]


def test_a_saved_or_pickled_policy_is_the_same_and_the_file_has_no_rows(policy, trial):
    policy.save("policy.h5")
    asked = policy.data.observations + 0.3, policy.data.actions
    for copy in (lb.load_policy("policy.h5"), pickle.loads(pickle.dumps(policy))):
        assert np.array_equal(copy.probability(0, *asked), policy.probability(0, *asked))
        assert (copy.describe(), list(copy.predict(trial))) == (policy.describe(), list(trial.arm))
    with h5py.File("policy.h5") as file:
        assert not np.isin(trial.weight, file["periods/0/cut"]).any()
    with pytest.raises(FileExistsError):
        policy.save("policy.h5")
    with pytest.raises(ld.LowDataError, match="no estimate"):
        lb.load_policy("policy.h5").estimate  # noqa: B018


def test_a_file_of_version_1_opens():
    policy = lb.load_policy(Path(__file__).parents[1] / "data" / "policy-version-1.h5")
    assert list(policy.predict({"age": [35, 66], "sex": ["male", "female"]})) == ["placebo", "drug"]
    assert policy.estimate.interval == pytest.approx((0.3235, 0.6495), abs=1e-3)
    assert policy.describe().startswith("If age <= 51: placebo")


@pytest.mark.parametrize(("name", "value"), [("left", 0), ("right", 10**6), ("feature", 99), ("roots", -1)])
def test_a_damaged_tree_is_never_descended(policy, name, value):
    policy.save("policy.h5")
    with h5py.File("policy.h5", "r+") as file:
        file[f"periods/0/{name}"][0] = value
    with pytest.raises(ld.LowDataError, match="damaged"):
        lb.load_policy("policy.h5")


def test_a_later_format_is_refused(policy):
    policy.save("policy.h5")
    with h5py.File("policy.h5", "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(ld.LowDataError, match="upgrade"):
        lb.load_policy("policy.h5")


def test_the_command_writes_a_policy_that_the_others_take_and_replaces_no_data(lowdata):
    ld.save(ld.load("bandit/three-arms-v0"), "arms.h5")
    found = json.loads(lowdata("learn", "arms.h5", "best.h5", "--horizon", 1, "--json"))
    assert (found["is_better"], found["interval"]) == (True, list(lb.load_policy("best.h5").estimate.interval))
    evaluated = json.loads(lowdata("evaluate", "arms.h5", "--horizon", 1, "--policy", "best.h5", "--json"))
    assert evaluated["value"] == pytest.approx(0.5, abs=0.05)  # the best arm's mean
    lowdata("record", "Bandit-v0", "run.h5", "-n", 20, "--policy", "best.h5")
    assert set(ld.load("run.h5").actions) == {1}
    assert "--overwrite" in lowdata("learn", "arms.h5", "best.h5", fails=True)
    assert "no policy" in lowdata("learn", "arms.h5", "arms.h5", "--overwrite", fails=True)
