"""What a dataset's numbers are called."""

import unicodedata


def label_key(label: str) -> str:
    """What two spellings of one label share: they may differ in letter case, Unicode form or a final full stop."""
    return unicodedata.normalize("NFKC", label).strip().rstrip(".").casefold()
