"""Nothing is lost, and nothing changes unseen. LOWDATA_THOROUGH=1 runs the kills and flips at full size."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest

import lowdata_gym as ld
from lowdata_gym.data.hdf5 import layout as hdf5_layout
from lowdata_gym.data.hdf5 import write as hdf5_write
from support.environments import Counter

THOROUGH = bool(os.environ.get("LOWDATA_THOROUGH"))
TESTS = Path(__file__).parents[1]
ZERO = np.zeros(1)
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

CHILD = """
import mmap, os, resource, signal, sys
sys.path.insert(0, {tests!r})
import numpy as np, lowdata_gym as ld
from support.environments import Counter
import lowdata_gym.data.recording.journal
ld.data.recording.journal._BATCH_BYTES = 20_000  # so that kills also fall in commits
done = np.memmap("done", np.int64, "w+", shape=2)
env = ld.Recorder(Counter(50), "a.h5", mode="append")
print(flush=True)
def steps(count):
    for i in range(count):
        if i % 50 == 0:
            env.reset()
        env.step(np.array([float(i)]))
        done[0] = i + 1
"""


def child(code):
    source = CHILD.format(tests=str(TESTS)) + code
    process = subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.readline()
    return process


def check_rows(before=0):
    """Every step that had returned is there, with at most the one in flight beside them."""
    data, done = ld.load("a.h5")[before:], np.fromfile("done", np.int64)[0]
    assert done <= len(data) <= done + 1
    assert data.actions[:, 0].tolist() == list(range(len(data)))
    assert np.array_equal(data.next_observations[:, 0], np.arange(len(data)) % 50 + 1)
    return before + len(data)


@posix
def test_kills_at_random_moments_lose_no_row():
    rng, rows, while_closing = np.random.default_rng(0), 0, 0
    for attempt in range(60 if THOROUGH else 6):
        process = child("steps(1500); done[1] = 1; print(flush=True); env.close(); done[1] = 2")
        if attempt % 2:
            process.stdout.readline()
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        process.communicate()
        rows = check_rows(rows)
        while_closing += np.fromfile("done", np.int64)[1] == 1
    ld.recover("a.h5")
    assert (len(ld.load("a.h5")), sorted(p.name for p in Path().iterdir())) == (rows, ["a.h5", "done"])
    assert while_closing or not THOROUGH


@posix
@pytest.mark.parametrize(
    "ending",
    [
        "steps(70)",
        "steps(70); 1 / 0",
        "steps(70); os.kill(os.getpid(), signal.SIGINT)",
        "steps(70); ld.data.recording.journal.Journal.remove = lambda self: os._exit(1); env.close()",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)); steps(10**6)",
    ],
    ids=["forgotten close", "exception", "ctrl-c", "killed after the rename", "full disk"],
)
def test_rows_survive(ending, lowdata):
    child(ending).communicate()
    rows = check_rows()
    assert rows > 10
    assert f"holds {rows:,} transitions" in lowdata("recover", "a.h5")
    assert h5py.File("a.h5")["rewards"].shape == (rows,)


@posix
def test_a_full_disk_while_closing_is_an_error_and_keeps_the_rows():
    process = child("steps(3000); resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)); env.close()")
    assert b"File too large" in process.communicate()[1]
    assert (process.returncode, check_rows()) == (1, 3000)


@posix
def test_a_second_writer_and_a_crashed_recording_are_refused():
    process = child("steps(5); print(flush=True); signal.pause()")
    process.stdout.readline()
    data = ld.record(Counter(), 2)
    for attempt in (lambda: ld.Recorder(Counter(), "a.h5", "overwrite"), lambda: ld.save(data, "a.h5", True)):
        with pytest.raises(OSError, match="Another writer"):
            attempt()
    process.send_signal(signal.SIGKILL)
    process.communicate()
    for attempt in (lambda: ld.Recorder(Counter(), "a.h5"), lambda: ld.save(data, "a.h5")):
        with pytest.raises(FileExistsError, match="unfinished"):
            attempt()
    assert check_rows() == 5
    ld.save(data, "a.h5", overwrite=True)
    assert ld.load("a.h5") == data


def test_an_open_recording_loads_in_its_own_process_and_keeps_its_lock():
    env = ld.Recorder(Counter(), "a.h5", sync=True)
    env.reset(), env.step(ZERO)
    assert len(ld.load("a.h5")) == 1
    with pytest.raises(OSError, match="Another writer"):
        ld.Recorder(Counter(), "a.h5", mode="append")
    env.step(ZERO), env.close(), env.close()
    assert len(ld.load("a.h5")) == 2


def test_append_joins_no_episodes_and_refuses_other_spaces():
    ld.record(Counter(), 3, path="a.h5")
    data = ld.record(Counter(starts=[3]), 4, path="a.h5", mode="append")
    assert list(map(len, data.episodes())) == [3, 4]
    with pytest.raises(ld.LowDataError, match="observation space"):
        ld.Recorder(gym.make("CartPole-v1"), "a.h5", mode="append")
    with pytest.raises(FileExistsError):
        ld.record(Counter(), 3, path="a.h5")
    assert (ld.load("a.h5"), [p.name for p in Path().iterdir()]) == (data, ["a.h5"])


def test_appending_another_system_drops_the_stored_guarantees():
    ld.record(gym.make("LowData/SinSystem-v0", noise_width=0), 5, path="a.h5")
    assert ld.record(gym.make("LowData/SinSystem-v0"), 5, path="a.h5", mode="append").problem is None


def test_an_interrupted_save_leaves_the_old_file(monkeypatch):
    old = ld.record(Counter(), 3, path="a.h5")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(hdf5_write, "_seal", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ld.save(old[:1], "a.h5", overwrite=True)
    assert (ld.load("a.h5"), [p.name for p in Path().iterdir()]) == (old, ["a.h5"])


def fingerprint(data):
    infos = {key: value.tolist() for key, value in data.infos.items()}
    return data, infos, data.metadata, data.problem, data.observation_space


def test_a_flipped_byte_or_a_cut_gives_an_error_or_identical_data(monkeypatch):
    monkeypatch.setattr(hdf5_layout, "_SPAN_BYTES", 1024)
    ld.record(Counter(7, infos=[{"word": "abc", "x": 1.0}, {}] * 100), 300, path="a.h5")
    parts = (slice(None), slice(120, 140))
    whole, truth = Path("a.h5").read_bytes(), [fingerprint(ld.load("a.h5", rows=rows)) for rows in parts]
    rng, errors = np.random.default_rng(0), 0
    for i, at in enumerate(rng.integers(len(whole), size=3000 if THOROUGH else 220)):
        flipped = whole[:at] + bytes([whole[at] ^ rng.integers(1, 256)]) + whole[at + 1 :]
        Path("b.h5").write_bytes(whole[:at] if i < 20 else flipped)
        for rows, expected in zip(parts, truth, strict=True):
            try:
                assert fingerprint(ld.load("b.h5", rows=rows)) == expected
            except ld.LowDataError:
                errors += 1
    assert errors > 100


def test_a_damaged_journal_is_an_error():
    env = ld.Recorder(Counter(), "a.h5")
    env.reset(), env.step(np.array([1234.5])), env.step(ZERO)
    del env
    content = Path("a.h5.journal-tail").read_bytes()
    Path("a.h5.journal-tail").write_bytes(content.replace(np.array([1234.5]).tobytes(), ZERO.tobytes()))
    with pytest.raises(ld.LowDataError, match="damaged"):
        ld.load("a.h5")
