import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lowdata_baselines as lb
import lowdata_gym as ld
from support.results import results

RELEASED = Path(__file__).parents[1] / "data" / "results-version-1"
ODD = "<b>|$x_$\\input{y} [é] ελЖ%"


def two_tasks():
    first = results({(ODD, 10): [1, 2], ("b", 10): [3, np.nan], (ODD, 20): [1, 1.5], ("b", 20): [1, 2]}, reference=5)
    return first.join(results({("b", 10): [1, 2], (ODD, 10): [3, 4]}, reference=5, task="u_1"))


def test_names_stay_text_and_few_seeds_are_called_rough():
    assert r"\<b>\|\$x\_\$\\input{y}" in two_tasks().table()
    assert r"\$x\_\$\textbackslash{}input\{y\}" in two_tasks().table("latex")
    assert "rough" in two_tasks().table()
    assert "rough" not in results({("a", 10): np.arange(10)}).table()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles():
    table = two_tasks().table("latex")
    Path("t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{table}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "t.tex"], check=True, capture_output=True)
    assert "task & n & " in table


def test_figures_keep_colours_and_legends_apart_and_have_no_type_3_font():
    figure = two_tasks().plot()
    figure.savefig("curves.pdf")
    first, second = ({line.get_ydata()[0]: line.get_color() for line in axes.lines[:2]} for axes in figure.axes)
    assert [first[rmse] for rmse in sorted(first)] == [second[rmse] for rmse in sorted(second)]  # the odd name first
    assert len(set(first.values())) == 2
    assert not any(figure.legends[0].get_window_extent().overlaps(axes.get_window_extent()) for axes in figure.axes)
    assert (b"/Type3" in Path("curves.pdf").read_bytes(), b"/FontFile2" in Path("curves.pdf").read_bytes()) == (
        False,
        True,
    )


def test_results_join_unless_they_are_of_different_things():
    one = results({("=a", 10): [1, 2]}, digest=lambda v: "x")
    one.save("one")
    assert ld.load_results("one").join(results({("b", 10): [3, 4]})).runs["value"].tolist() == [1, 2, 3, 4]
    for other, message in (
        (results({("b", 10): [3]}, seed=1), "seeds"),
        (results({("b", 10): [3]}, reference=1), "versions"),
        (results({("b", 20): [3]}, data="other"), "different data"),
        (results({("b", 10): [3]}, digest=lambda v: "y"), "different datasets"),
    ):
        with pytest.raises(ld.LowDataError, match=message):
            one.join(other)


def test_tasks_of_one_name_differ_by_their_data():
    first, again, other = (ld.EvaluationTask("t", "LowData/AdditiveToy-v0", 4, behaviour) for behaviour in (1, 1, 2))
    assert first.digest == again.digest != other.digest


def test_a_released_folder_opens_whole_and_joins_no_other_version():
    old = ld.load_results(RELEASED)
    stored = pd.read_csv(RELEASED / "runs.csv")
    pd.testing.assert_frame_equal(
        old.runs[stored.columns].drop(columns="error"), stored.drop(columns="error"), check_dtype=False
    )
    assert old.runs["error"].count() == 4
    assert "sin-control v0" in old.table()
    assert (len(old.paired()), len(old.aggregate().iqm), old.with_leaderboard() is old) == (2, 6, True)
    Path("new.csv").write_text("task,size,seed,value\nsin-evaluation,100,0,2\n")
    with pytest.raises(ld.LowDataError, match="different versions"):
        ld.load_results(RELEASED, "new.csv")


def test_a_script_elsewhere_takes_part_through_export_and_report(lowdata):
    task = ld.task("sin-evaluation")
    lowdata("export", task.name, "data", "--sizes", 100, "--seeds", 3)
    table = pd.read_csv("data/results.csv")
    datasets = [ld.load(f"data/{file}") for file in table["file"]]
    assert datasets == [task.dataset(100, seed) for seed in range(3)]
    table["value"] = [lb.mfmc(data, data.problem, task.policy).value for data in datasets]
    table.assign(algorithm="elsewhere").to_csv("mine.csv", index=False)
    found = json.loads(lowdata("report", "mine.csv", "--json"))
    (same,) = (
        row for row in found["with_leaderboard"]["paired"] if (row["first"], row["second"]) == ("elsewhere", "mfmc")
    )
    assert (len(found["summary"]), same["pairs"], same["difference"]) == (1, 3, pytest.approx(0, abs=1e-9))
    assert "not empty" in lowdata("export", task.name, "data", fails=True)
    lowdata("export", task.name, "one.csv", "--size", 100, "--seed", 2)
    assert np.array_equal(ld.load("one.csv").rewards, datasets[2].rewards)


def test_a_table_as_pandas_saves_it():
    columns = {"algorithm": ["1e-3", "0.10", "0.1"], "value": 2.0, "error": ["None", False, 0]}
    pd.DataFrame({"task": "sin-control", "size": 25, "seed": 0} | columns).to_csv("saved.csv")
    runs = ld.load_results("saved.csv").runs
    assert (runs["algorithm"].tolist(), runs["error"].count()) == (columns["algorithm"], 0)


def test_a_table_as_people_type_it():
    Path("typed.csv").write_text(
        "My results\n\nTask;Algorithm;Size;Seed;Value\nSin-Control; jax ;25;0;2,3505\n\nsin-control;jax;25;1;NA\n"
    )
    summary = ld.load_results("typed.csv").summary()
    assert summary[["algorithm", "runs", "failed", "score"]].to_numpy().tolist() == [["jax", 2, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,size,seed,score\nsin-control,25,0,1\n", "lack value"),
        ("task,size,seed,value\nsin-contrl,25,0,1\n", "Row 2 .* did you mean sin-control"),
        ("task,size,seed,value\nmine.py:task,25,0,1\n", "no task"),
        ("task,size,seed,value\nsin-control,25,0,high\n", "not a plain number"),
        ("task,size,seed,value\nsin-control,2.5,0,1\n", "size must be"),
        ("task,size,seed,value\nsin-control,25,0,1\nsin-control,25,0,2\n", "Rows 2 and 3"),
        ("task,size,seed,value\nwet-chicken-mixed-selection,25,0,41\n", "from -1 to 1"),
        ("task,size,seed,value,lower,upper\nsin-control,25,0,1,2,0\n", "swap"),
        ("task,size,seed,value,error\nsin-control,25,0,1,0.32\n", "why a run failed"),
        ("a,b\n1,2\n", "none of the columns"),
        ("task,version,size,seed,value\nsin-control,0,25,0,1\n", "for version 0"),
    ],
)
def test_a_bad_table_is_refused(text, message):
    Path("bad.csv").write_text(text)
    with pytest.raises(ld.LowDataError, match=message):
        ld.load_results("bad.csv")
