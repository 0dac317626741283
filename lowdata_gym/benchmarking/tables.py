"""Results as tables of score against size. Names are escaped, so they stay text."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

MEASURES = {"rmse": "RMSE", "normalised": "normalised score"}
_EXTRAS = {"bias": "bias", "coverage": "coverage", "iqm": "IQM", "worst_tenth": "worst tenth", "seconds": "seconds"}


class Table(NamedTuple):
    """One task's table, and the reasons for any failures in it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def tables_of(runs: Any, summary: Any, needed: Any, settings: Mapping[str, Any], intervals: bool) -> list[Table]:
    """A table for each task, with a row for each algorithm."""
    tables = []
    for name, cells in summary.groupby("task", sort=False):
        task, own, sizes = settings["tasks"][name], runs[runs["task"] == name], sorted(set(cells["size"]))
        headlines = needed[needed["task"] == name].set_index("algorithm")
        largest = cells[cells["size"] == sizes[-1]].set_index("algorithm")
        extras = ({"value": "regret"} if task["kind"] == "bandit" else {}) | _EXTRAS
        extras = {key: label for key, label in extras.items() if largest[key].notna().any()}
        rows = []
        for algorithm, line in cells.groupby("algorithm", sort=False):
            by_size = {cell.size: _cell(cell, intervals) for cell in line.itertuples()}
            last = [number(largest[key].get(algorithm, math.nan), key == "coverage") for key in extras]
            rows.append(
                [algorithm, *(by_size.get(size, "") for size in sizes), _needed(headlines.loc[algorithm]), *last]
            )
        truth = f"; truth {own['reference'].iloc[0]:.5g} ± {own['reference_error'].iloc[0]:.2g}" * (
            task["measure"] == "rmse"
        )
        seeds = own["seed"].nunique()
        measure = MEASURES.get(task["measure"], task["measure"])
        title = f"{name} v{task['version']}: {measure}, {seeds} seed{'s' * (seeds > 1)}{truth}"
        header = [
            "algorithm",
            *(f"n = {size:,}" for size in sizes),
            f"n for {headlines['goal'].iloc[0]:g}",
            *extras.values(),
        ]
        failures = own.dropna(subset="error").groupby("algorithm", sort=False)["error"]
        tables.append(
            Table(title, header, rows, [f"{a} failed {len(e)} times; first: {e.iloc[0]}" for a, e in failures])
        )
    return tables


def provenance(settings: Mapping[str, Any]) -> str:
    """How to read the tables, and what made them."""
    versions = ", ".join(f"{name} {version}" for name, version in settings["versions"].items())
    return (
        'Brackets hold 95% bootstrap intervals. "n for" is the transitions needed to reach that score. The columns '
        f"after it are for the largest size. Seed {settings['seed']}; {versions}."
    )


def number(value: float, percent: bool = False) -> str:
    """Three significant digits."""
    if math.isnan(value):
        return ""
    return f"{value:.0%}" if percent else f"{value:,.0f}" if 100 <= abs(value) < 1e5 else f"{value:.3g}"


def _cell(cell: Any, interval: bool) -> str:
    spread = f" [{number(cell.low)}, {number(cell.high)}]" if interval and cell.low < cell.high else ""
    return (number(cell.score) + spread + f" ({cell.failed} failed)" * bool(cell.failed)).strip()


def _needed(headline: Any) -> str:
    if headline["transitions"] == math.inf:
        return f"> {headline['largest']:,.0f}"
    return "<= " * int(headline["transitions"] == headline["smallest"]) + f"{headline['transitions']:,.0f}"


def _markdown(tables: list[Table], footer: str) -> str:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*_|&$~@]|<(?!= )|\](?=[(\[:])|(?<=\w):(?=//)", r"\\\g<0>", " ".join(cell.split()))

    lines = []
    for title, header, rows, notes in tables:
        lines += [f"### {text(title)}", "", "| " + " | ".join(header) + " |", "|---" * len(header) + "|"]
        lines += ["| " + " | ".join(map(text, row)) + " |" for row in rows]
        lines += ["", *(f"Note: {text(note)}\n" for note in notes)]
    return "\n".join([*lines, footer, ""])


def _latex(tables: list[Table], footer: str) -> str:
    words = {
        "\\": "textbackslash",
        "~": "textasciitilde",
        "^": "textasciicircum",
        "<": "textless",
        ">": "textgreater",
        "±": "textpm",
        "|": "textbar",
    }

    def text(cell: str) -> str:
        escaped = (
            f"\\{words[c]}{{}}" if c in words else f"\\{c}" if c in "&%$#_{}" else f"{{{c}}}" if c in "[]" else c
            for c in cell
        )
        return " ".join("".join(escaped).split())

    lines = ["% Needs \\usepackage{booktabs,graphicx}."]
    for title, header, rows, notes in tables:
        head, *body = (" & ".join(map(text, row)) + r" \\" for row in (header, *rows))
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{text(' '.join([title + '.', *notes, footer]))}}}"]
        lines += [
            rf"\resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
            r"\toprule",
            head,
            r"\midrule",
        ]
        lines += [*body, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""]
    return "\n".join(lines)


STYLES: dict[str, Callable[[list[Table], str], str]] = {"markdown": _markdown, "latex": _latex}
