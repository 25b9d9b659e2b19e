"""Exceptions that cnvstat raises for conditions that the user can correct."""

from cnvstat.formatting import format_option_names


class CnvstatError(Exception):
    """A condition that the user can correct. The message names the cause and the remedy.

    Messages are written with command-line flags, such as `--max-freq`. For a Python caller,
    `str(error)` shows the keyword instead, such as `max_freq`.

    Attributes:
        detail: Sentences with sample IDs or samples' values. They are displayed after the message,
            and never written to a file.
    """

    exit_status = 2

    def __init__(self, message: str, *, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail

    @property
    def message(self) -> str:
        """The message as written, with command-line flags and without `detail`."""
        return super().__str__()

    def __str__(self) -> str:
        return f"{format_option_names(self.message)} {self.detail}".rstrip()


class InputError(CnvstatError, ValueError):
    """A file, table or option is invalid."""
