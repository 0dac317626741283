import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from lowdata_launcher import main

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("thorough" if os.environ.get("LOWDATA_THOROUGH") else "quick")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


@pytest.fixture
def logs():
    if not os.environ.get("LOWDATA_LOGS"):
        pytest.skip("LOWDATA_LOGS does not name the folder of real logs")
    return Path(os.environ["LOWDATA_LOGS"])


@pytest.fixture
def lowdata():
    """Run a command. With `fails`, expect one line of error and give it; otherwise give the output."""

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        if fails:
            return result.stderr.strip().splitlines()[-1]
        return result.stdout

    return run
