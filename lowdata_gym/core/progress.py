"""A progress bar on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(title: str, total: int, shown: bool | None, done: int = 0) -> Iterator[Callable[[str], None]]:
    """Gives a function to call, with a remark, after each of `total` steps.

    With `shown` None, it shows on a terminal or in a notebook. Into a file, it writes a line for each tenth.
    """
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    if live and shown is not False:
        from rich import progress
        from rich.console import Console

        remarks = progress.TextColumn("{task.description}", markup=False)
        parts = (title, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), remarks)
        with progress.Progress(*parts, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=total, completed=done)
            yield lambda remark: bar.update(task, advance=1, description=remark)
        return

    def advance(remark: str) -> None:
        nonlocal done
        done += 1
        if shown and 10 * done // total > 10 * (done - 1) // total:
            print(f"{title}: {done}/{total}, {remark}", file=sys.stderr)

    yield advance
