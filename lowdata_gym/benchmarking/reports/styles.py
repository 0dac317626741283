"""Tables as Markdown and as LaTeX. Names are escaped, so they stay text."""

import re
import unicodedata
from collections.abc import Callable

from lowdata_gym.benchmarking.reports.tables import Table

_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "±": "textpm",
    "|": "textbar",
}
_LATIN = re.compile("[ -~À-ÏÑ-Ýß-ïñ-ýÿ]")  # what pdfLaTeX sets with no package


def markdown(tables: list[Table], footer: str) -> str:
    """A heading and a table for each."""

    def text(cell: str) -> str:
        return re.sub(r"[\\`*_|&$~@]|<(?!= )|\](?=[(\[:])|(?<=\w):(?=//)", r"\\\g<0>", " ".join(cell.split()))

    lines = []
    for title, header, rows, notes in tables:
        head, *body = ("| " + " | ".join(map(text, row)) + " |" for row in (header, *rows))
        lines += [f"### {text(title)}", "", head, "|---" * len(header) + "|", *body]
        lines += ["", *(f"Note: {text(note)}\n" for note in notes)]
    return "\n".join([*lines, text(footer), ""])


def latex(tables: list[Table], footer: str) -> str:
    """A float for each, shrunk to the line if it is wider. The first one's caption has the footer."""
    lines = ["% Needs \\usepackage{booktabs,graphicx}."]
    for place, (title, header, rows, notes) in enumerate(tables):
        head, *body = (
            " & ".join([_latex_text(name), *map(_latex_cell, cells)]) + r" \\" for name, *cells in (header, *rows)
        )
        caption = _latex_text(" ".join([f"{title}.", *notes, "" if place else footer]))
        lines += [r"\begin{table}[!htbp]", r"\centering", rf"\caption{{{caption}}}"]
        lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", head, r"\midrule"]
        lines += [*body, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""]
    return "\n".join(lines)


def _latex_cell(cell: str) -> str:
    """An interval goes under its number, or many algorithms would shrink the table beyond reading."""
    if found := re.fullmatch(r"(\S+) (\[.*\].*)", cell):
        lines = rf"{_latex_text(found[1])}\\[-3pt]\scriptsize {_latex_text(found[2])}"
        return r"\begin{tabular}[t]{@{}r@{}}" + lines + r"\end{tabular}"
    return _latex_text(cell)


def _latex_text(cell: str) -> str:
    quoted = re.sub(r'"([^"]*)"', r"``\1''", " ".join(cell.split()))
    return re.sub(r"(?<![^ {}])-(?=\d|inf)", "$-$", "".join(map(_latex_character, quoted)))


def _latex_character(character: str) -> str:
    if character in _LATEX_WORDS:
        return f"\\{_LATEX_WORDS[character]}{{}}"
    if character in "&%$#_{}":
        return f"\\{character}"
    if character in "[]*":  # after a line's end, these would be read as its options
        return f"{{{character}}}"
    if "α" <= character <= "ω" and character not in "ος":
        return f"$\\{unicodedata.name(character).split()[-1].lower().replace('lamda', 'lambda')}$"
    return character if _LATIN.match(character) else f"U+{ord(character):04X}"


STYLES: dict[str, Callable[[list[Table], str], str]] = {"markdown": markdown, "latex": latex}
