"""Old data goes only once new data exists, and a journal is applied only to its own file, with its own tail."""

import contextlib
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import lowdata_gym as ld
from lowdata_gym.data.recording import journal, tail
from support.environments import Counter

ZERO = np.zeros(1)
SPACES = Counter.observation_space, Counter.action_space
RELEASED = Path(__file__).with_name("journal-version-1")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and file modes")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def crash(path="a.h5", rows=3, start=0, mode="create"):
    """Leave a recording as a kill does: nothing is closed, and the lock goes."""
    env = ld.Recorder(Counter(starts=[start]), path, mode)
    env.reset()
    for _ in range(rows):
        env.step(ZERO)


def finish(path="a.h5", rows=3, start=0):
    ld.record(Counter(starts=[start]), rows, path=path)


def states(path="a.h5"):
    return ld.load(path).observations[:, 0].tolist()


def folder():
    return sorted(path.name for path in Path().iterdir())


def raise_before_stepping(mode):
    with contextlib.suppress(ZeroDivisionError), ld.Recorder(Counter(), "a.h5", mode) as env:
        env.reset()
        raise ZeroDivisionError


def fail_in_the_policy(mode):
    with contextlib.suppress(ZeroDivisionError):
        ld.record(Counter(), 5, lambda state: 1 / 0, path="a.h5", mode=mode)


ENDINGS = [
    raise_before_stepping,
    fail_in_the_policy,
    lambda mode: crash(rows=0, mode=mode),
    lambda mode: ld.Recorder(Counter(), "a.h5", mode).close(),
]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("mode", ["overwrite", "append"])
@pytest.mark.parametrize("old", [finish, crash])
def test_a_run_with_no_step_leaves_the_old_rows(old, mode, ending):
    old(start=7)
    before = ld.load("a.h5")
    ending(mode)
    assert (ld.load("a.h5"), ld.load("a.h5").metadata) == (before, before.metadata)
    ld.recover("a.h5")
    assert (states(), folder()) == ([7, 8, 9], ["a.h5"])


@pytest.mark.parametrize("old", [finish, crash])
def test_the_first_new_row_replaces_the_old_ones(old):
    old(start=7)
    crash(rows=1, mode="overwrite")
    assert states() == [0]
    crash(rows=2, start=4, mode="append")
    assert (ld.recover("a.h5"), states()) == (True, [0, 4, 5])


@pytest.mark.parametrize("mode", ["overwrite", "append"])
@pytest.mark.parametrize("step", ["_store", "restart"])
def test_a_kill_while_taking_over_leaves_the_old_rows_or_the_new(monkeypatch, mode, step):
    crash(start=7)
    env = ld.Recorder(Counter(), "a.h5", mode)
    env.reset()
    with monkeypatch.context() as patch, contextlib.suppress(ZeroDivisionError):
        patch.setattr(journal.Journal if step == "_store" else tail.Tail, step, lambda *_: 1 / 0)
        env.step(ZERO)
    shutil.copytree(".", "../" + (copy := f"{Path.cwd().name}-copy"))
    committed = [0] if mode == "overwrite" else [7, 8, 9, 0]
    assert states(f"../{copy}/a.h5") == ([7, 8, 9] if step == "_store" else committed)
    env.step(ZERO), env.close()  # had the process lived, it would have lost nothing
    assert states() == [*committed, 1]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_run_with_no_step_does_not_block_the_next(ending):
    ending("create")
    assert len(ld.record(gym.make("CartPole-v1"), 3, path="a.h5")) == 3


def test_a_recorder_in_each_async_worker():
    env = gym.vector.AsyncVectorEnv([lambda i=i: ld.Recorder(Counter(), f"{i}.h5") for i in range(2)])
    env.reset(), env.step(np.zeros((2, 1))), env.close()
    assert (states("0.h5"), states("1.h5")) == ([0], [0])


@pytest.mark.parametrize("mode", ["create", "overwrite", "append"])
@pytest.mark.parametrize("other", ["ours", "text"])
def test_a_file_moved_beside_a_journal_is_a_clash(mode, other):
    if mode != "create":
        finish(start=20)
    crash(mode=mode)
    finish("good.h5", start=50) if other == "ours" else Path("good.h5").write_text("notes")
    Path("good.h5").replace("a.h5")
    content = Path("a.h5").read_bytes()
    for attempt in (ld.load, ld.recover, lambda path: ld.Recorder(Counter(), path, "append")):
        with pytest.raises(ld.LowDataError, match=r"Both are kept|another version"):
            attempt("a.h5")
    assert Path("a.h5").read_bytes() == content
    if mode != "append":
        Path("a.h5").rename("good.h5")
        assert states() == [0, 1, 2]


def test_a_file_that_appears_while_recording_is_kept():
    env = ld.Recorder(Counter(), "a.h5")
    env.reset(), env.step(ZERO)
    Path("a.h5").write_text("mine")
    with pytest.raises(ld.LowDataError, match="Both are kept"):
        env.close()
    assert Path("a.h5").rename("b").read_text() == "mine"
    assert states() == [0]


@pytest.mark.parametrize("batch", [200, 10**6])
@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_bytes(b""), lambda path: shutil.copy("b.h5.journal-tail", path)]
)
def test_a_journal_knows_its_tail(monkeypatch, lowdata, batch, harm):
    monkeypatch.setattr(journal, "_BATCH_BYTES", batch)
    crash(rows=700), crash("b.h5", start=9000)
    harm(Path("a.h5.journal-tail"))
    for attempt in (ld.load, ld.recover, lambda path: ld.Recorder(Counter(), path, "append")):
        with pytest.raises(ld.LowDataError, match="journal-tail"):
            attempt("a.h5")
    with pytest.raises(FileExistsError):
        crash()
    lowdata("recover", "a.h5", "--without-tail")
    assert states() == list(range(len(states())))
    assert (len(states()) > 600) == (batch == 200)


def test_a_damaged_tail_gives_its_whole_rows_and_is_set_aside():
    crash(rows=100)
    content = bytearray(Path("a.h5.journal-tail").read_bytes())
    content[len(content) // 2] ^= 1
    Path("a.h5.journal-tail").write_bytes(content)
    ld.recover("a.h5", without_tail=True)
    assert 40 < len(states()) < 60
    assert [path.read_bytes() for path in Path().glob("*set-aside*")] == [content]
    assert os.name != "posix" or stat.S_IMODE(Path("a.h5").stat().st_mode) == 0o600


def test_a_tail_from_a_later_moment_or_with_no_journal_is_an_error(monkeypatch):
    monkeypatch.setattr(journal, "_BATCH_BYTES", 200)
    finish()
    env = ld.Recorder(Counter(), "a.h5", "append")
    env.reset()
    shutil.copy("a.h5.journal", "early")
    for _ in range(101):
        env.step(ZERO)
    del env
    Path("early").replace("a.h5.journal")
    with pytest.raises(ld.LowDataError, match="not the one"):
        ld.load("a.h5")
    Path("a.h5.journal").unlink()
    with pytest.raises(ld.LowDataError, match="journal is missing"):
        ld.load("a.h5")


@pytest.mark.parametrize("mode", ["create", "append", "overwrite"])
def test_a_crashed_recording_of_version_1_loads_and_goes_on(mode):
    """Each has 17 rows in episodes of 5, most committed and some in the tail, made beside a file of two rows."""
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    path, expected = f"{mode}.h5", [100, 101] * (mode == "append") + [i % 5 for i in range(17)]
    assert states(path) == expected
    assert ld.load(path).infos["i"][-17:].tolist() == ld.load(path).actions[-17:, 0].tolist() == list(range(17))
    if mode == "overwrite":  # it cannot show that this is the file that it was to replace
        with pytest.raises(ld.LowDataError, match="Both are kept"):
            ld.recover(path)
        Path(path).unlink()
    crash(path, 2, 50, "append")
    assert (ld.recover(path), states(path)) == (True, [*expected, 50, 51])


def test_a_journal_of_version_1_needs_its_tail():
    shutil.copy(RELEASED / "create.h5.journal", ".")
    with pytest.raises(ld.LowDataError, match="is missing"):
        ld.load("create.h5")


def in_child(work):
    """Whether `work` gives a true value in a forked child."""
    if not (child := os.fork()):
        with contextlib.suppress(BaseException):
            os._exit(0 if work() else 1)
        os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@posix
def test_a_forked_child_is_refused_and_touches_nothing():
    def misuse():
        for attempt in (lambda: env.step(ZERO), env.reset, lambda: env.writer.add(ZERO, ZERO, 0, ZERO)):
            with pytest.raises(ld.LowDataError, match="forked"):
                attempt()
        env.__exit__(None, None, None), env.writer.close()
        return env.unwrapped.t == 1

    with ld.Recorder(Counter(), "a.h5") as env:
        env.reset(), env.step(ZERO)
        before = folder()
        assert in_child(misuse)
        assert folder() == before
        env.step(ZERO)
    assert states() == [0, 1]


@posix
def test_a_child_that_outlives_the_recorder_holds_no_lock():
    code = """
import os, sys, numpy as np, gymnasium as gym, lowdata_gym as ld
writer = ld.Writer("a.h5", gym.spaces.Box(0, 9), gym.spaces.Box(0, 9))
writer.add([4.0], [0.0], 0, [5.0])
if os.fork():
    os._exit(0)
print(flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline(), parent.wait()
        assert states() == [4]
        parent.stdin.close(), parent.stdout.read()  # the child now ends as a program does
    assert states() == [4]


@posix
def test_copying_the_folder_keeps_the_lock():
    with ld.Recorder(Counter(), "a.h5") as env:
        env.reset(), env.step(ZERO)
        shutil.copytree(".", "copy")
        other = subprocess.run([Path(sys.executable).with_name("lowdata"), "recover", "a.h5"], capture_output=True)
        assert b"Another writer" in other.stderr
        env.step(ZERO)
    assert (states(), states("copy/a.h5")) == ([0, 1], [0])


def test_threads_share_a_writer(monkeypatch):
    monkeypatch.setattr(journal, "_BATCH_BYTES", 50_000)

    def add(thread):
        for i in range(6000):
            writer.add([thread], ZERO, i, [thread], info={"i": i})
            if i % 2000 == 0:
                assert len(ld.load("a.h5")) > i

    with ld.Writer("a.h5", *SPACES) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(4)))
    data = ld.load("a.h5")
    for thread in range(4):
        assert data[data.observations[:, 0] == thread].rewards.tolist() == list(range(6000))


@posix
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_nothing_beside_a_private_file_is_wider(monkeypatch, mode):
    def modes():
        return {stat.S_IMODE(path.stat().st_mode) for path in Path().iterdir()}

    finish(), Path("a.h5").chmod(0o600)
    seen, seal = [], ld.data.hdf5.write._seal
    monkeypatch.setattr(ld.data.hdf5.write, "_seal", lambda *arguments: (seen.append(modes()), seal(*arguments)))
    with ld.Recorder(Counter(), "a.h5", mode) as env:
        env.reset(), env.step(ZERO)
    assert [*seen, modes()] == [{0o600}] * 2


@pytest.mark.parametrize("name", ["run.csv", "run.PARQUET", "run.xlsx", "run.npz"])
def test_hdf5_is_never_written_under_another_formats_name(name):
    with pytest.raises(ld.LowDataError, match=r"use \.h5"):
        finish(name)
    if name in ("run.xlsx", "run.npz"):
        with pytest.raises(ld.LowDataError, match=r"use \.h5"):
            ld.save(ld.record(Counter(), 2), name)
    assert folder() == []


@pytest.mark.parametrize("name", ["x.h5", "x.csv"])
def test_a_users_partial_file_is_kept(name):
    Path(f"{name}.partial").write_text("mine")
    ld.save(ld.record(Counter(), 2), name)
    assert (Path(f"{name}.partial").read_text(), folder()) == ("mine", [name, f"{name}.partial"])
