import pickle

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import lowdata_gym as ld


def chain(n=6, **more):
    states = np.arange(n, dtype=float)[:, None]
    return ld.Transitions(states, np.zeros(n, int), np.ones(n), states + 1, **more)


def test_columns_are_read_only_copies():
    rewards = np.ones(3)
    data = ld.Transitions([0, 1, 2], [0, 0, 0], rewards, [1, 2, 3])
    rewards[0] = 9
    assert data.rewards[0] == 1
    for copy in (data, data[1:], pickle.loads(pickle.dumps(data))):
        with pytest.raises(ValueError, match="read-only"):
            copy.rewards[0] = 2


def test_a_break_in_the_chain_truncates():
    data = ld.Transitions([0.0, 1, 10, 11], [0] * 4, [0] * 4, [1.0, 2, 11, 12])
    assert data.truncations.tolist() == [False, True, False, True]
    assert data.timesteps.tolist() == [0, 1, 0, 1]


def test_isolated_rows_have_no_timestep():
    data = ld.Transitions([0.1, 0.5], [0, 1], [0, 0], [0.9, 0.2], terminations=[True, False])
    assert data.timesteps.tolist() == [-1, -1]
    assert data.truncations.tolist() == [False, True]


@given(st.lists(st.integers(0, 5), max_size=10))
def test_no_selection_invents_a_transition(rows):
    data = chain()[rows]
    assert data.timesteps.tolist() == rows
    assert (~data.truncations[:-1]).tolist() == (np.diff(rows) == 1).tolist()
    assert sum(map(len, data.episodes())) == len(rows)


def test_concatenate_keeps_episodes_apart_and_what_agrees():
    problem = ld.Problem.of(chain(), deterministic=True)
    a, b = (chain(problem=problem, metadata={"x": 1, "y": 1}), chain(problem=problem, metadata={"x": 1, "y": 2}))
    joined = ld.concatenate([a[:3], b[3:]])
    assert (len(joined.episodes()), joined.problem, joined.metadata) == (2, problem, {"x": 1})
    assert ld.concatenate([a, chain()]).problem is None


def test_concatenate_marks_the_gaps_of_infos():
    joined = ld.concatenate([chain(2, infos={"p": [0.1, 0.2]}), chain(1), chain(1, infos={"p": ["high"]})])
    assert joined.infos["p"].tolist() == [0.1, 0.2, None, "high"]


def test_a_reward_column_is_flattened():
    assert ld.Transitions([0, 1], [0, 0], [[1], [2]], [1, 2]).rewards.shape == (2,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": [0]}, "actions has 1 rows and rewards has 2"),
        ({"rewards": [[1, 2], [3, 4]]}, "one number a row"),
        ({"observations": [[0], [1, 2]]}, "differ in shape"),
        ({"actions": ["up", "down"]}, "must be numbers"),
        ({"terminations": [0, 2]}, "true or false"),
        ({"infos": {"p": [1]}}, "the data has 2 rows"),
        ({"observation_space": spaces.Box(0, 1, (3,))}, r"their space has \(3,\)"),
    ],
)
def test_bad_columns(changes, message):
    good = {"observations": [0, 1], "actions": [0, 0], "rewards": [0, 0], "next_observations": [1, 2]}
    with pytest.raises(ld.LowDataError, match=message):
        ld.Transitions(**good | changes)
