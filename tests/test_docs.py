"""Every `python` and `console` block of the manual runs, in order, a page at a time."""

import dataclasses
import doctest
import importlib.util
import inspect
import re
import runpy
import shlex
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.data.formats.table.options import Options

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, lowdata):
    names = {"__name__": "example"}
    for language, code in examples(page):
        if language == "console":
            for line in code.splitlines():
                assert lowdata(*shlex.split(line)[1:])
        elif file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
        elif "stable_baselines3" not in code or importlib.util.find_spec("stable_baselines3"):
            exec(compile(code, page.name, "exec"), names)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w/.-]+)[)#]", page.read_text("utf-8"))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("package", [ld, lb])
def test_every_public_name_has_a_docstring(package):
    assert [name for name in package.__all__ if not getattr(package, name).__doc__] == []


@pytest.mark.parametrize("package", [ld, lb])
def test_every_public_signature_can_be_inspected(package):
    things = [getattr(package, name) for name in package.__all__]
    methods = [member for thing in things if inspect.isclass(thing) for member in vars(thing).values()]
    assert len([inspect.signature(thing) for thing in things + methods if inspect.isfunction(thing)]) > 30


@pytest.mark.parametrize("package", [ld, lb])
def test_every_public_function_has_an_example(package):
    functions = filter(inspect.isfunction, (getattr(package, name) for name in package.__all__))
    assert [function.__name__ for function in functions if ">>>" not in function.__doc__] == []


@pytest.mark.parametrize("package", [ld, lb])
def test_the_examples_in_docstrings_run(package):
    runner, names = doctest.DocTestRunner(), {"gym": gym, "np": np, "ld": ld, "lb": lb}
    for name in package.__all__:
        for example in doctest.DocTestFinder().find(getattr(package, name), name, globs=names):
            runner.run(example)
    assert runner.tries > runner.failures == 0


def test_load_shows_every_option_of_a_table():
    assert {field.name for field in dataclasses.fields(Options)} < inspect.signature(ld.load).parameters.keys()


def test_the_reference_has_every_public_name():
    listed = [name for page in ROOT.glob("docs/reference/*.md") for name in re.findall(r"::: (.+)", page.read_text())]
    assert sorted(listed) == sorted(f"{package.__name__}.{name}" for package in (ld, lb) for name in package.__all__)


def test_the_gallery_has_the_computed_reference_values():
    gallery = runpy.run_path(ROOT / "datasets" / "gallery.py")
    assert gallery["table"]() in gallery["PAGE"].read_text("utf-8")
