import json
from pathlib import Path

import pandas as pd
import pytest

from lowdata_baselines.experiments.classics import FIGURES


@pytest.mark.slow
@pytest.mark.parametrize("name", FIGURES)
def test_every_classic_figure_agrees_with_its_paper(lowdata, name):
    compared = [row for row in json.loads(lowdata("reproduce", name, "--json"))[name] if row["agrees"] is not None]
    assert compared
    assert len(compared) == {"trajectories": 1, "bounds": 16}.get(name, len(compared))
    assert [row for row in compared if not row["agrees"]] == []
    assert len(pd.read_csv(f"lowdata-figures/{name}.csv")) > 1
    assert Path(f"lowdata-figures/{name}.png").stat().st_size > 10_000
