"""`Reporter`: what a training run tells its user, and how much of it."""

from collections.abc import Iterable, Sequence

from sepnet._reports import ProgressBar, console, print_table


class Reporter(ProgressBar):
    """A run's progress bar, and the lines that it prints above that on standard output."""

    def __init__(self, *, quiet: bool = False, verbose: bool = False, stderr: bool = False) -> None:
        super().__init__("Preparing the data", hidden=quiet)
        self.console = console(stderr=stderr, quiet=quiet)
        self.verbose = verbose

    def silence(self) -> None:
        self.stop()
        self.console.quiet = True

    def say(self, line: str = "") -> None:
        """Print what every user should see."""
        with self.cleared():
            self.console.print(line)

    def detail(self, line: str = "") -> None:
        """Print what only `verbose` asks for."""
        if self.verbose:
            self.say(line)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        with self.cleared():
            print_table(self.console, header, rows)
            self.console.print()

    def begin(self, label: str) -> None:
        super().begin(label)
        self.detail(label)
