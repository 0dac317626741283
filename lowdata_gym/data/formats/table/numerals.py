"""Numbers and vectors as people type them. Text comes as a Series, trimmed and in lower case."""

from typing import Any

NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)"
_VECTOR = rf"(array|tensor)?[\[(].*|{NUMBER}([ ;|]+{NUMBER})+"
_WRAPPING = r",?\s*dtype=[\w.]+|np\.\w+\(|array\(|tensor\(|[\[\]()]"
# read_csv's true_values= holds for every column, and Y and N may be the labels of actions.
_TRUE = ("true", "yes", "y", "t")
_FALSE = ("false", "no", "n", "f")


def look_numeric(text: Any) -> Any:
    """The cells that are meant as numbers or vectors, even if mistyped."""
    return text.str.fullmatch(rf"[-+−]?[\d., ']*\d[.,]?(e[-+]?\d+)?|true|false|{_VECTOR}")


def plain(text: Any) -> Any:
    """The cells that have a value, with ASCII minus signs, and digits for true and false."""
    text = text.dropna().str.replace("−", "-").str.replace(r"^([-+]) ", r"\1", regex=True)
    text = text[text != "none"]
    return text.mask(text.isin(_TRUE), "1").mask(text.isin(_FALSE), "0")


def unspaced(text: Any) -> Any:
    """With 1 234 and 1'234 as 1234."""
    return _ungrouped(text, "[ '’]", "[.,]")


def are_vectors(text: Any) -> bool:
    """Whether most cells hold several numbers, or one in brackets."""
    return bool(2 * unspaced(text).str.fullmatch(_VECTOR).sum() > len(text))


def entries(text: Any) -> Any:
    """The entries of all the vectors, each under the number of its row."""
    bare = text.str.replace(_WRAPPING, " ", regex=True)
    bare = bare.str.replace("true", "1").str.replace("false", "0")
    return bare.str.replace(r"[\s,;|]+", " ", regex=True).str.strip().str.split(" ").explode()


def decimal_mark(text: Any) -> str | None:
    """The mark that some cell can only be using as its decimal mark, if just one is so used."""
    used = []
    for mark, other in (".,", ",."):
        has_fraction = text.str.fullmatch(rf"[-+−]?[\d{other}]*\{mark}\d+([eE][-+]?\d+)?")
        if (has_fraction & ~in_thousands(text, mark)).any():
            used.append(mark)
    return used[0] if len(used) == 1 else None


def in_thousands(text: Any, mark: str) -> Any:
    """The cells that could be whole numbers grouped by `mark`, as 1,234."""
    return text.str.fullmatch(_grouped(f"[{mark}]"))


def with_points(text: Any, mark: str) -> Any:
    """Numbers whose decimal mark is `mark`, with a point for it and no grouping."""
    other = "." if mark == "," else ","
    return _ungrouped(text, f"[{other}]", f"[{mark}]").str.replace(mark, ".")


def _ungrouped(text: Any, separator: str, mark: str) -> Any:
    # read_csv's thousands= drops the separator wherever it stands, so it reads 1,5 as 15.
    grouped = text.str.fullmatch(rf"{_grouped(separator)}({mark}\d*)?")
    return text.mask(grouped, text.str.replace(separator, "", regex=True))


def _grouped(separator: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+"
