"""Text that a spreadsheet will not run as a formula."""

_ACTIVE = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def as_text(cell: str) -> str:
    """A cell with a leading apostrophe where it could be taken for a formula or a blank."""
    return f"'{cell}" if not cell or cell.lstrip(" ").startswith(_ACTIVE) else cell


def from_text(cell: str) -> str:
    """The cell that `as_text` was given."""
    return cell.removeprefix("'")
