"""Trials and logs as people keep them: nothing is reordered, merged, chained or dropped on a guess."""

import json
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lowdata_baselines as lb
import lowdata_gym as ld
from support.real_trials import real_trials

XAY = {"observations": "x", "actions": "a", "rewards": "y"}
SMART = """id,age,first,responded,side,second,y
1,50,drug,0,3,more,4
2,61,talk,1,,same,2
3,47,drug,0,1,more,
4,39,talk,,,,
"""
STAGES = [
    {"observations": ["age"], "actions": "first"},
    {"observations": ["responded", "side"], "actions": "second", "rewards": "y"},
]


def load(text, **options):
    Path("log.csv").write_text(text.replace(" / ", "\n"), "utf-8")
    return ld.load("log.csv", **options)


def states(data):
    return data.observations.reshape(len(data), -1)[:, 0].tolist()


def notes(data):
    return " ".join(data.metadata["notes"])


def means(data):
    """The mean return by first action, of subjects who stay to the end."""
    episodes = [(rows.start, data.rewards[rows].sum()) for rows in data.episode_slices()]
    return pd.Series([total for _, total in episodes]).groupby([data.actions[at] for at, _ in episodes]).mean().tolist()


@pytest.mark.parametrize(
    ("text", "options", "asks"),
    [
        (
            "id,visit,x,a,y / 1,1,5,0, / 1,2,6,1,9 / 2,1,4,0, / 2,2,7,1,3",
            {"last_visit": "terminated"},
            "reward_row='end'",
        ),
        ("id,x,a,y / " + " / ".join(f"{i // 2},{i},1,{i // 2}" for i in range(12)), {}, "reward_row='end'"),
        ("id,x,a,y / 1,1,0,1 / 1,2,0,2 / 1,3,,-9", {}, "reward_row='next'"),
        ("x,a,y / 50,0,3 / 61,1,5 / 47,0,2", {}, "one_step=True"),
        ("date,x,a,y / 2024-01-03,50,0,3 / 2024-01-01,61,1,5", {}, "one_step=True"),
        ("id,x,a,y / Ann,1,0,0 / Ann,2,0,0 / ann,3,0,0", {}, "'Ann' and 'ann'"),
        ("id,x,a,y / 7,1,0,0 / 7,2,0,0 / 7.0,3,0,0", {}, "'7' and '7.0'"),
        ("id,x,a,y / 1,1,+,0 / 2,2,-,0", {}, "action_space="),
        ("id,x,a,y / 1,1,NA,0 / 2,2,saline,0", {}, "action_space="),
        ("id,visit,x,a,y / 1,Baseline,1,0,0 / 1,Week 4,2,0,0", {}, "values="),
        ("id,x,a,y / 1,1,0,poor / 2,2,0,good", {}, "values="),
        ("id,x,a,y / 1,70,0,0 / 1,inf,0,0", {}, "Row 3, column 'x': 'inf' is infinite"),
        ("id,x,a,y,died / 1,1,0,0,0 / 1,2,0,0,1 / 2,1,0,0,0", {}, "terminations='died'"),
        ("id,x,a,y,q / " + " / ".join(f"{i // 4},{i},0,{i},{i % 4 == 3}" for i in range(20)), {}, "terminations='q'"),
        ("id,nr,x,a,y / 1,2,6,1,9 / 1,1,5,0,0", {}, "time='nr'"),
        ("t,x,a,y / 21.5,0,0,0 / 19.5,1,0,0 / 20,2,,", {}, "time='t'"),
        ("id,x,a,y / 1,50,0,3 / 2,61,1,5 / Total,111,1,8", {}, "Row 4 holds the total or mean of 'y'"),
        ("id,x,a,y / 1,50,0,3 / 2,61,1,5 / TOTAL (n=2),111,1,8", {}, "Row 4 holds the total"),
        ("id,x,a,y / 1,50,0,3 / 2,61,1,5 / ,111,1,8", {}, "Row 4 holds the total"),
        ("id,x,a,y / 1,5,0,1 / 2,6,1,2 / 3,7,1,2 / Mean:,6,0.67,1.67 / See notes", {}, "Row 5 holds the total"),
        ("1,2,3 / 4,5,6", {}, "no header row"),
        ("id,x,a,y,p / 1,1,0,0,1.5", {"probabilities": "p"}, "Row 2, column 'p'"),
        ("id,x,a,y / 1,5,0,1 / 1,6,0,2", {"constant": "x"}, "Row 3, column 'x'"),
    ],
)
def test_what_is_ambiguous_is_asked(text, options, asks):
    with pytest.raises(ld.LowDataError, match=asks):
        load(text, **XAY | options)


@pytest.mark.parametrize(
    "body",
    [
        "1,1,5,0, / 1,2,6,1,9 / 2,1,4,0, / 2,2,7,1,3",
        "1,1,5,0,9 / 1,2,6,1,9 / 2,1,4,0,3 / 2,2,7,1,",
        "1,1,5,0, / 1,2,6,1, / 1,3,0,,9 / 2,1,4,0, / 2,2,7,1, / 2,3,0,,3",
    ],
)
def test_an_outcome_at_the_end(body):
    data = load(f"id,visit,x,a,y / {body} / 3,1,8,0, / 3,2,9,1,", **XAY, reward_row="end")
    assert (states(data), data.rewards.tolist()) == ([5, 6, 4, 7, 8], [0, 9, 0, 3, 0])
    assert data.terminations.tolist() == [False, True, False, True, False]


@pytest.mark.parametrize(
    ("text", "options"), [("id,x,a,y / 1,50,0,3 / 2,61,1,5", {}), ("x,a,y / 50,0,3 / 61,1,5", {"one_step": True})]
)
def test_a_row_for_each_subject(text, options):
    data = load(text, **XAY | options)
    assert (states(data), data.terminations.all(), data.timesteps.tolist()) == ([50, 61], True, [0, 0])


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,stage,x,a,y / 1,2,6,1,9 / 1,1,5,0,0", {}, [5, 6]),
        ("id,stage,x,a,y / 1,3,6,1,9 / 1,3,5,0,0", {}, [6, 5]),
        ("id,visit,x,a,y / 1,2,6,1,9 / 1,1,5,0,0", {"observations": ["x", "visit"]}, [5, 6]),
        ("T,x,a,y / 38,0,0,0 / 36,1,0,1 / 39,2,0,0 / 37,3,0,0", {}, [0, 1, 2, 3]),
        ("id,visit,x,a,y / 1,Week 4,6,1,9 / 1,Baseline,5,0,0", {"values": {"visit": ["baseline", "week 4"]}}, [5, 6]),
    ],
)
def test_the_order_of_visits(text, options, expected):
    assert states(load(text, **XAY | options, last_visit="terminated")) == expected


@pytest.mark.parametrize("ids", [("007", "7"), ("1.1", "1.10"), ("NA", "1e0"), (2**60, 2**60 + 1)])
def test_identifiers_are_text(ids):
    text = "id,x,a,y / " + " / ".join(f"{name},{i},0,{i}" for name in ids for i in range(2))
    assert len(load(text, **XAY, last_visit="terminated").episodes()) == 2


@pytest.mark.parametrize("labels", [["+", "-"], ["NA", "saline"]])
def test_declared_labels_are_never_missing(labels):
    assert load(f"a,y / {labels[1]},0 / {labels[0]},1", rewards="y", action_space=labels).actions.tolist() == [1, 0]


def test_values_constants_costs_and_probabilities():
    data = load(
        "id,age,x,a,y,p / 1,50,1,0,poor,0.2 / 1,,2,1,Good,0.8 / 2,,3,0,good,0.5 / 2,61,4,0,poor,1",
        observations=["age", "x"],
        costs="y",
        constant="age",
        values={"y": {"poor": 5, "good": 0}},
        probabilities="p",
        last_visit="terminated",
    )
    assert (states(data), data.rewards.tolist()) == ([50, 50, 61, 61], [-5, 0, 0, -5])
    assert (data.probabilities.tolist(), data.observation_names) == ([0.2, 0.8, 0.5, 1], ("age", "x"))


@pytest.mark.parametrize("body", ["poor,0,1 / good,0,3 / average,1,7", "average,0,1 / good,0,3 / average,1,2"])
def test_a_label_is_no_row_of_totals(body):
    assert len(load(f"x,a,y / {body}", **XAY, one_step=True)) == 3


def test_a_probability_goes_with_its_action():
    data = load("id,x,a,y,p / 1,1,,, / 1,2,0,1,0.2 / 1,3,1,1,0.7", **XAY, probabilities="p")
    assert (data.actions.tolist(), data.probabilities.tolist()) == ([0, 1], [0.2, 0.7])


def test_dropouts_are_not_those_who_finished():
    text = "id,x,a,y,left / 1,1,0,1,0 / 1,2,0,2,0 / 1,3,0,3,0 / 2,4,0,1,1 / 2,5,0,2,1"
    assert "1 of 2 subjects have fewer than 3 visits" in notes(load(text, **XAY, last_visit="terminated"))
    for stated in ({"last_visit": "complete"}, {"dropouts": "left"}):
        data = load(text, **XAY | stated)
        assert (states(data), data.terminations.tolist()) == ([1, 2, 3, 4], [False, False, True, False])


def test_a_missing_covariate_is_marked_and_a_blank_action_goes_on():
    data = load("id,x,a,y / 1,1,1,0 / 1,,,1 / 1,3,,", **XAY, missing="keep", blank_action="repeat")
    assert (data.observation_names, data.observations.tolist()) == (("x", "x missing"), [[1, 0], [2, 1]])
    assert data.actions.tolist() == [1, 1]


def test_stages():
    data = load(SMART, stages=STAGES)
    assert [data.action_labels[a] for a in data.actions] == ["drug", "more", "talk", "same", "drug"]
    assert (data.rewards.tolist(), data.timesteps.tolist()) == ([0, 4, 0, 2, 0], [0, 1, 0, 1, 0])
    assert data.terminations.tolist() == [False, True, False, True, False]
    assert sum(data.metadata["dropped"].values()) == 2
    seen = []
    rule = ld.rule(lambda t, s: seen.append(dict(s)) or "drug")
    actor = ld.Actor.of(rule, ld.Problem.of(data))
    for row in (2, 3):
        actor.act(data.timesteps[row], data.observations[row])
    first, second = ({name: value for name, value in row.items() if value == value} for row in (seen[0], seen[-1]))
    assert (first, second) == ({"age": 61}, {"age": 61, "first": "talk", "responded": 1})


def test_a_stage_that_only_some_subjects_have():
    text = SMART.replace("same", "")
    with pytest.raises(ld.LowDataError, match=r"Row 3, column 'second'.*blank_action="):
        load(text, stages=STAGES)
    data = load(text, stages=STAGES, blank_action="no-decision")
    assert [data.action_labels[a] for a in data.actions] == ["drug", "more", "talk", "talk", "drug"]
    for first, value in (("drug", 4), ("talk", 2)):
        problem = ld.Problem.of(data, start=data.observations[0])
        assert lb.knn_fqi_pe(data[:4], problem, [first, "more"], k=1).value == value


def test_a_flag_on_all_of_a_subjects_rows_is_one_end():
    data = load("id,x,a,y,died / 1,1,0,0,1 / 1,2,0,1,1 / 2,3,0,0,0 / 2,4,0,1,0", **XAY, terminations="died")
    assert (data.terminations.tolist(), data.timesteps.tolist()) == ([False, True, False], [0, 1, 0])


def test_a_stage_with_no_decision_goes_on_with_the_last_action():
    rows = " / ".join(f"{i},{'ab'[i % 2]},{i % 2},{2 * (i % 2)}" for i in range(20))
    data = load(
        f"x,arm,y1,y2 / {rows}", stages=[{"observations": "x", "actions": "arm", "rewards": "y1"}, {"rewards": "y2"}]
    )
    assert data.actions[:4].tolist() == [0, 0, 1, 1]
    for policy in ("b", ["b"], ld.rule(lambda t, s: "ba"[t])):
        assert lb.knn_fqi_pe(data, ld.Problem.of(data), policy).value == pytest.approx(3)


def test_a_rule_speaks_in_names(lowdata):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(20, 80, 300), "sex": rng.choice(["F", "M"], 300)})
    frame["arm"] = rng.choice(["drug", "placebo"], 300)
    frame.assign(y=(frame.arm == "drug") * (frame.sex == "F")).to_csv("a.csv", index=False)
    said = lowdata("convert", "a.csv", "a.h5", "--observations", "age,sex", "--rewards", "y", "--one-step")
    assert "placebo" in said
    data = ld.load("a.h5")
    rule = ld.rule(lambda s: "Drug" if s["sex"] == "f" and s["Age"] > 50 else "placebo")
    truth = ((frame.sex == "F") & (frame.age > 50)).mean()
    assert lb.knn_fqi_pe(data, ld.Problem.of(data), rule).value == pytest.approx(truth)
    assert json.loads(lowdata("evaluate", "a.h5", "--policy", "placebo", "--json"))["value"] == pytest.approx(
        0, abs=0.02
    )
    for wrong, cause in (
        (lambda s: s["agee"], "age"),
        (lambda s: s["sex"] == "woman", "F, M"),
        (lambda s: "drugs", "drug"),
    ):
        with pytest.raises(ld.LowDataError, match=cause):
            lb.mfmc(data, ld.Problem.of(data), ld.rule(wrong))


def test_doses_as_labels(lowdata):
    rows = " / ".join(f"{i},{i % 3 * 5},{i % 3 * 5}" for i in range(30))
    data = load(f"x,a,y / {rows}", **XAY, one_step=True, action_space=[0, 5, 10])
    problem = ld.Problem.of(data)
    for policy in (ld.rule(lambda s: 5), ld.rule(lambda s: "5"), lambda s: "5", lambda s: 1, ["5"], [1]):
        assert lb.knn_fqi_pe(data, problem, policy).value == pytest.approx(5)
    with pytest.raises(ld.LowDataError, match="no action called '1'"):
        lb.knn_fqi_pe(data, problem, ld.rule(lambda s: "1"))
    with pytest.raises(ld.LowDataError, match="no action 1"):
        lb.knn_fqi_pe(data, problem, ld.rule(lambda s: 1))
    ld.save(data, "a.h5")
    assert json.loads(lowdata("evaluate", "a.h5", "--policy", "5.0", "--json"))["value"] == pytest.approx(5, abs=0.05)


def test_the_summary(lowdata):
    Path("a.csv").write_text(SMART)
    stages = "--stage", "observations=age actions=first", "--stage", "observations=responded actions=second rewards=y"
    for command in (("convert", "a.csv", "a.h5", *stages), ("info", "a.h5")):
        found = json.loads(lowdata(*command, "--json"))
        assert (found["subjects"], found["mean_return"], found["early_ends"]["cut off"]) == (3, 2, 1)
        assert {"stage": 2, "action": "more", "rows": 1, "mean_reward": 4} in found["by_action"]


def test_only_the_actions_that_occur_are_learnt():
    data = load("id,x,a,y / " + " / ".join(f"{i},{i},{i % 3 * 50},{-(i % 3 != 1)}" for i in range(30)), **XAY)
    problem = ld.Problem.of(data)
    assert lb.fqi(data, problem)(0, [3.0]) == 50
    assert lb.evaluate(data, problem, [100]).value == pytest.approx(-1, abs=0.05)


cell = st.sampled_from(["", "0", "1", "1", "2"])


@settings(max_examples=5 * settings.default.max_examples)
@given(
    st.lists(st.tuples(st.sampled_from("ABC"), cell, cell, cell), min_size=1, max_size=9),
    st.sampled_from([None, "same", "next", "end"]),
    st.sampled_from([None, "same", "next"]),
    st.sampled_from([None, "terminated", "complete"]),
)
def test_every_logged_action_is_kept_or_counted(rows, reward_row, action_row, last_visit):
    text = "id,x,a,y / " + " / ".join(map(",".join, rows))
    try:
        data = load(text, **XAY, reward_row=reward_row, action_row=action_row, last_visit=last_visit)
    except ld.LowDataError:
        return
    logged = sum(action != "" for _, _, action, _ in rows)
    assert len(data) <= logged <= len(data) + sum(data.metadata["dropped"].values()) <= len(rows)


def test_rllibs_end_flags():
    data = ld.record(gym.make("CartPole-v1"), episodes=3, seed=0)
    frame = pd.DataFrame(
        {"obs": list(data.observations), "actions": data.actions, "rewards": data.rewards}
        | {"new_obs": list(data.next_observations), "terminateds": data.terminations, "truncateds": data.truncations}
    )
    assert ld.load(frame.assign(eps_id=(data.timesteps == 0).cumsum())) == data


def workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["A trial"]}).to_excel(book, sheet_name="notes", index=False)
        frame.to_excel(book, sheet_name="data", index=False, startrow=3)
        book.sheets["data"]["A1"] = "Weights by visit"
        book.sheets["data"].insert_rows(7)


def shards(frame, path):
    Path(path).mkdir()
    for i in range(len(frame)):
        frame[i : i + 1].to_parquet(f"{path}/part-{i}.parquet")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.xlsx", workbook),
        ("a.dta", lambda frame, path: frame.astype({"a": "category"}).to_stata(path, write_index=False)),
        ("a.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso")),
        ("shards", shards),
    ],
)
def test_other_formats_read_as_the_csv_does(name, write):
    frame = pd.DataFrame({"id": ["007", "7"] * 6, "date": pd.date_range("2024-01-01", periods=12)[::-1]})
    frame = frame.assign(x=np.arange(12) / 4, a=["low", "high", "none"] * 4, y=[np.nan, *range(11)])
    write(frame, name)
    for time in ("date", []):
        options = XAY | {"time": time, "reward_row": "same"}
        assert ld.load(name, **options) == load(frame.to_csv(index=False), **options)


@pytest.mark.filterwarnings("error")
def test_json_lines_keep_their_text_and_digits():
    rows = [{"date": f"0{day}/02/2024", "x": 0.1 + day / 3, "a": 0, "y": day} for day in (1, 2)]
    Path("a.json").write_text("\n".join(map(json.dumps, rows)))
    data = ld.load("a.json", **XAY, one_step=True)
    assert (states(data), data.infos["date"].tolist()) == ([row["x"] for row in rows], ["01/02/2024", "02/02/2024"])
    for indent in (None, 2):
        Path("a.json").write_text(json.dumps(rows, indent=indent))
        with pytest.raises(ld.LowDataError, match="one object a line"):
            ld.load("a.json", **XAY, one_step=True)


@pytest.mark.parametrize(("name", "called"), [("a.sav", "SPSS"), ("a.RDS", "an R file"), ("a.xlsx", "not a readable")])
def test_formats_that_are_not_read_are_named(name, called):
    Path(name).write_bytes(b"\x1f\x8b\x00")
    with pytest.raises(ld.LowDataError, match=called):
        ld.load(name)


def test_a_partition_is_text():
    pd.DataFrame({"id": ["007", "7"] * 2, "x": range(4), "a": 0, "y": range(4)}).to_parquet("p", partition_cols=["id"])
    assert states(ld.load("p", **XAY, last_visit="terminated")) == [0, 2, 1, 3]


def test_a_maze_has_one_start_an_episode():
    step = np.arange(12) % 6
    arrays = {"observations": np.arange(12.0)[:, None], "actions": np.zeros((12, 1)), "rewards": step >= 3}
    arrays |= {"terminals": step >= 3, "timeouts": step == 5}
    np.savez("a.npz", **arrays)
    with h5py.File("a.hdf5", "w") as file:
        file.update(arrays)
    for name in ("a.npz", "a.hdf5"):
        assert ld.Problem.of(ld.load(name)).starts.tolist() == [[0], [6]]
    np.savez("b.npz", **arrays | {"rewards": np.array([{}] * 12)})
    with pytest.raises(ld.LowDataError, match="pickle"):
        ld.load("b.npz")


def test_minari_episodes_that_lack_an_observation_or_an_axis():
    with h5py.File("main_data.hdf5", "w") as file:
        file.attrs["action_space"] = json.dumps({"type": "Discrete", "n": 2})
        for i, (observations, actions) in enumerate([([0.0, 1, 2], [0, 1, 0]), ([5.0, 6], 1)]):
            steps = np.zeros(np.size(actions))
            arrays = {"observations": observations, "actions": actions, "rewards": steps}
            file.create_group(f"episode_{i}").update(arrays | {"terminations": steps, "truncations": steps})
    data = ld.load("main_data.hdf5")
    assert (states(data), sum(data.metadata["dropped"].values())) == ([0, 1, 5], 1)


def test_our_own_table_when_edited_or_wide():
    ld.save(ld.sample(gym.make("LowData/SinSystem-v0"), 3, seed=0), "a.csv")
    frame = pd.read_csv("a.csv")
    frame.loc[1, "rewards"] = None
    assert "stored problem" in notes(load(frame.to_csv(index=False)))
    wide = ld.Transitions(np.ones((2, 4000)), [0, 1], [0, 1], np.zeros((2, 4000)))
    ld.save(wide, "b.csv")
    assert ld.load("b.csv") == wide


def test_many_labelled_states():
    data = load("state,a,r,next_state / " + " / ".join(f"s{i},0,1,s{(i + 1) % 2430}" for i in range(2430)))
    assert data.observation_space.n == 2430


def test_the_real_trials_give_their_plain_means(logs):
    trials = real_trials(logs)
    assert means(trials["respiratory"]) == pytest.approx([1.772, 2.741], abs=1e-3)
    assert means(trials["nsw"]) == pytest.approx([4555, 6349], abs=1)
    assert trials["adhd-smart"].rewards.sum() / 150 == pytest.approx(2.953, abs=1e-3)
    blues = trials["beat-the-blues"]
    by_visit = pd.Series(blues.rewards).groupby([blues.actions, blues.timesteps]).mean()
    assert by_visit.groupby(level=0).sum().tolist() == pytest.approx([44.8, 67.0], abs=0.06)
