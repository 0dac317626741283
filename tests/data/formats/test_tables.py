import gc
import gzip
import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import lowdata_gym as ld
from support.environments import Counter, Sampler, identical
from support.spaces import any_space

VISITS = """patient,date,weight,dose,score
A,2024-01-05,70.5,low,1.5
A,2024-02-13,69.5,high,2.5
A,2024-03-01,68.25,,
B,2024-01-20,80.5,none,-1
B,2024-11-02,81.5,,
"""
NAMES = {"observations": "weight", "actions": "dose", "rewards": "score"}
ROWS = [(70.5, 1, 1.5, 69.5), (69.5, 0, 2.5, 68.25), (80.5, 2, -1, 81.5)]
names = (f"table{i}" for i in itertools.count())


def load(text, **options):
    Path("log.csv").write_text(text, "utf-8", newline="")
    return ld.load("log.csv", **options)


def rows(data):
    columns = (data.observations, data.actions, data.rewards, data.next_observations)
    return list(zip(*(np.ravel(column).tolist() for column in columns), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        VISITS,
        "\ufeff" + VISITS.replace("\n", "\r\n"),
        VISITS.replace(",", ";").replace(".", ","),
        VISITS.replace(",", "\t"),
        VISITS.replace(",", ", "),
        VISITS.replace(",,\n", "\n"),
        VISITS.replace(",,\n", ",NA,n/a\n"),
        VISITS.replace("\nB,2024-01", "\n\n,,,,\nB,2024-01"),
        "Trial of dose, by patient\n\n" + VISITS,
        "Weights,,,,\n" + VISITS + VISITS.splitlines()[0],
        VISITS.replace("patient,date,weight", "Patient ID,DATE, Weight ").replace("low", "Low "),
        VISITS.replace("2024-01-05", "5 Jan 2024").replace("2024-02-13", "13/02/2024"),
        VISITS.replace("2024-01-05", "2024-01-05 3:00 PM").replace("2024-02-13", "13/02/2024"),
        VISITS.replace("-1\n", "−1\n").replace("70.5", "７０．５").replace("high", "ｈｉｇｈ."),
    ],
)
def test_a_table_as_people_save_it(text):
    data = load(text, **NAMES)
    assert (rows(data), data.timesteps.tolist(), data.metadata["dropped"]) == (ROWS, [0, 1, 0], {})


@given(st.permutations(VISITS.splitlines()[1:]))
def test_visits_in_any_order(lines):
    assert rows(load("\n".join([VISITS.splitlines()[0], *lines]), **NAMES)) == ROWS


def test_dataframes_parquet_and_gzip():
    load(VISITS, **NAMES)
    frame = pd.read_csv("log.csv", parse_dates=["date"]).iloc[::-1]
    frame.to_parquet("log.parquet")
    Path("log.csv.gz").write_bytes(gzip.compress(VISITS.encode()))
    for source in (frame, frame.set_index(["patient", "date"]), "log.parquet", "log.csv.gz"):
        assert rows(ld.load(source, **NAMES)) == ROWS


def test_a_dataframe_stays_its_owners():
    frame = pd.DataFrame({"state": [0.5], "action": [0.5], "reward": [1.0], "next_state": [1.5]})
    data = ld.load(frame)
    gc.collect()  # while another frame shares its arrays, pandas copies before it writes
    frame.loc[0, "reward"] = 9
    assert data.rewards.tolist() == [1]


@pytest.mark.parametrize(
    "body",
    [
        "0.5,0,1,\n1.5,1,2,\n2.5,,,1",
        "0.5,,,\n1.5,0,1,\n2.5,1,2,1",
        "0.5,0,,\n1.5,1,1,\n2.5,,2,1",
        "0.5,0,1,\n1.5,1,2,1\n2.5,,,",
    ],
    ids=["same row", "next row", "reward on the next row", "flag before the final state"],
)
def test_the_blanks_show_the_layout(body):
    data = load(f"state,action,reward,done\n{body}\n{body}")
    assert rows(data) == [(0.5, 0, 1, 1.5), (1.5, 1, 2, 2.5)] * 2
    assert (data.terminations.tolist(), data.timesteps.tolist()) == ([False, True] * 2, [0, 1] * 2)


def test_the_last_visit_is_dropped_or_stated_to_terminate():
    text = "id,x,action,reward\n1,0.5,0,1\n1,1.5,1,2\n2,7.5,0,3\n"
    assert sum(load(text, observations="x").metadata["dropped"].values()) == 2
    ended = load(text, observations="x", last_visit="terminated")
    assert (rows(ended)[1:], ended.terminations.tolist()) == ([(1.5, 1, 2, 1.5), (7.5, 0, 3, 7.5)], [False, True, True])


@pytest.mark.parametrize(
    ("third", "kept"),
    [("2,,0,1\n", [0, 3]), ("2,2.5,,1\n", [0, 1, 3]), ("2,2.5,0,\n", [0, 1, 3]), ("", [0, 3])],
    ids=["state", "action", "reward", "row"],
)
def test_a_missing_value_never_joins_its_neighbours(third, kept):
    data = load(f"step,state,action,reward\n0,0.5,0,1\n1,1.5,0,1\n{third}3,3.5,0,1\n4,4.5,,\n")
    assert rows(data) == [(t + 0.5, 0, 1, t + 1.5) for t in kept]
    assert (data.timesteps.tolist(), len(data.episodes())) == (kept, 2)
    assert len(data) + sum(data.metadata["dropped"].values()) == 3 + bool(third)


@pytest.mark.parametrize(
    "cell", ["[{} 2.]", '"[{}, 2]"', '"array([{}, 2.], dtype=float32)"', '"(np.float64({}), 2)"', "{} 2"]
)
def test_a_vector_in_one_cell(cell):
    data = load(f"obs,action,reward,next_obs\n{cell.format(0.5)},1,3,{cell.format('1e-3')}\n")
    assert (data.observations.tolist(), data.next_observations.tolist()) == ([[0.5, 2]], [[0.001, 2]])


def test_a_vector_may_look_like_thousands():
    assert load("obs,a,r,next_obs\n1 2,0,0,3 4\n3 4,0,0,5 6\n1 200,0,0,7 8\n").observations[2].tolist() == [1, 200]


def test_columns_by_pattern_and_by_partner():
    text = "x,v,next_v,next_x,action,reward\n1,2,4,3,0,0\n"
    for options in ({}, {"observations": ["X", "V"]}, {"observations": "?", "next_observations": ["next_x", "next_v"]}):
        assert load(text, **options).next_observations.tolist() == [[3, 4]]


def test_the_order_of_numbered_or_partnered_columns_does_not_matter():
    assert load("s10,s2,a,r,next_s2,next_s10\n1,2,0,0,3,4\n").next_observations.tolist() == [[3, 4]]
    data = load("x,v,next_v,next_x,a,r\n1,2,4,3,0,0\n", observations=["x", "v"], next_observations="next_*")
    assert data.next_observations.tolist() == [[3, 4]]


def test_action_sets_are_guessed_or_declared():
    text = "state,action,reward,next_state\n0.5,1,0,1\n0.7,4.0,0,1\n"
    assert load(text).action_space == spaces.Discrete(5)
    assert "guessed" in " ".join(load(text).metadata["notes"])
    declared = load(text, action_space=spaces.Discrete(6))
    assert (declared.action_space.n, declared.actions.tolist()) == (6, [1, 4])
    assert load(text, action_space=spaces.Box(0, 9, (1,))).actions.tolist() == [[1.0], [4.0]]
    assert load(VISITS, **NAMES, action_space=["none", "low", "medium", "high"]).actions.tolist() == [1, 3, 0]


@pytest.mark.parametrize("doses", [[10, 2.5, 0], [10.0, 2.5, 0.0], ["10", "2.5", "0"]])
@pytest.mark.parametrize("column", ["0 2.5 10", "0.0 2.50 10.0 NA", "0 2,5 10 -"])
def test_declared_doses_match_by_value(doses, column):
    data = load("arm;reward\n" + "".join(f"{dose};1\n" for dose in column.split()), action_space=doses)
    assert (data.actions.tolist(), data.action_labels) == ([2, 1, 0], ("10", "2.5", "0"))


@pytest.mark.parametrize("cell", ["1 234,5", "1'234.5", "1.234,5", "1,234.5", "+1234.5", "12345E-1"])
def test_a_number_as_people_type_it(cell):
    assert load(f"arm;reward\n0;{cell}\n0;NA\n").rewards.tolist() == [1234.5]


def test_typed_numbers_keep_every_digit():
    rewards = np.random.default_rng(0).normal(size=50).tolist()
    assert load("arm,reward\n0,NA\n" + "".join(f"0,{r!r}\n" for r in rewards)).rewards.tolist() == rewards


def test_spellings_of_one_label_are_one_action():
    assert load("arm,reward\ncaf\u00e9,1\nCAFE\u0301.,0\ntea,0\n").actions.tolist() == [0, 0, 1]


def test_labelled_states_and_a_bandit_log():
    data = load("state,action,reward,next_state\nwell,0,1,sick\nSick,1,0,dead\n")
    assert (rows(data), data.observation_space) == ([(2, 0, 1, 1), (1, 1, 0, 0)], spaces.Discrete(3))
    log = load("arm,reward\nred,1\nblue,0\nred,0\n")
    assert (log.actions.tolist(), len(log.episodes())) == ([1, 0, 1], 3)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (VISITS, NAMES | {"rewards": "gain"}, "the columns are patient, date, weight, dose, score"),
        (VISITS.replace("69.5", "6x"), NAMES, "Row 3, column 'weight': '6x' is not a number"),
        (VISITS.replace("69.5", "__import__('os')"), NAMES, "not a number"),
        (VISITS.replace("2024-02-13", "2024-01-05"), NAMES, "Rows 2 and 3 have the same 'date'"),
        (VISITS.replace("2024-02-13", "soon"), NAMES, "neither a number nor a date"),
        (VISITS.replace("B,2024-11", ",2024-11"), NAMES, "Row 6, column 'patient'"),
        (VISITS, NAMES | {"action_space": ["low", "high"]}, "'none' is not among"),
        (VISITS.replace("patient", "mouse"), NAMES, "give episode='mouse'"),
        (VISITS, {"actions": "dose", "rewards": "score"}, "observations="),
        (VISITS, NAMES | {"episodes": "patient"}, "did you mean episode"),
        ("date,state,action,reward\n01/02/2024,1,0,0\n02/01/2024,2,0,0\n", {}, "dayfirst="),
        ('state,action,reward\n"1,234",0,0\n"2,500",0,0\n', {}, "decimal="),
        (VISITS.replace("69.5", "6 9"), NAMES, "'6 9' is not a number"),
        (VISITS.replace("69.5", "69²"), NAMES, "'69²' is not a number"),
        (VISITS.replace("2024-02-13", "May"), NAMES, "'May' is neither a number nor a date"),
        (VISITS.replace("2024-02-13", "02/13/2024"), NAMES | {"dayfirst": True}, "does not fit dayfirst=True"),
        (VISITS.replace("2024-02-13", "13/02/2024"), NAMES | {"dayfirst": False}, "does not fit dayfirst=False"),
        ("date,state,action,reward\nThu 01/02/2024,1,0,0\nTue 02/01/2024,2,0,0\n", {}, "dayfirst="),
        ("arm,reward\n5,0\n1,0\n", {"action_space": [0, 5]}, "Row 3, column 'arm': '1' is not among"),
        ("arm,reward\n5,0\n5,0\nnone,0\n", {"action_space": [0, 5]}, "'none' is not among"),
        ("state,action,reward\n1,0,0,7\n", {}, "Row 2 has more cells"),
        ("state,action,reward\n", {}, "no rows"),
        ("", {}, "no header"),
    ],
)
def test_bad_tables(text, options, message):
    with pytest.raises(ld.LowDataError, match=message):
        load(text, **options)


@given(any_space, any_space, st.sampled_from(["csv", "tsv", "parquet", None]))
def test_our_tables_load_back_equal(states, actions, suffix):
    data = ld.record(Sampler(states, actions), 5, seed=0)[1:]
    if suffix:
        ld.save(data, path := f"{next(names)}.{suffix}")
    back = ld.load(path if suffix else ld.to_dataframe(data))
    assert (back, back.observation_space, back.action_space, back.problem) == (data, states, actions, data.problem)
    assert not isinstance(states, spaces.Box) or identical(back.observations, data.observations)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_text_stays_text_and_gaps_stay_gaps(suffix):
    infos = [{"note": "=1+1", "x": np.nan}, {"note": "", "n": 2**60 + 1}, {}]
    ld.save(ld.record(Counter(infos=infos), 3), f"a.{suffix}")
    back = ld.load(f"a.{suffix}").infos
    assert (back["note"].tolist(), back["n"].tolist()) == (["=1+1", "", None], [None, 2**60 + 1, None])
    assert back["x"].mask.tolist() == [False, True, True]
    assert suffix != "csv" or pd.read_csv("a.csv")["infos.note"][0] == "'=1+1"


def test_our_table_without_its_description_still_loads():
    data = ld.sample(gym.make("LowData/PuddleWorld-v0"), 20, seed=0)
    ld.to_dataframe(data).to_csv("a.csv")
    assert ld.load("a.csv") == data
