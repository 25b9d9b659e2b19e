"""Atomic writing of a run's output files."""

import errno
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.io.writers.tables import iter_tsv_chunks

# A data frame is written as TSV, and a lazy frame as Parquet.
Content = pl.DataFrame | pl.LazyFrame | str | bytes | Iterator[bytes]


class StagedFiles:
    """Files that are complete, and that `stage_files` moves to the output directory together.

    Attributes:
        paths: The temporary path of each file, by its name in the output directory.
    """

    def __init__(self, directory: Path, staging: Path, input_paths: Iterable[Path]) -> None:
        self.paths: dict[str, Path] = {}
        self._directory, self._staging = directory, staging
        self._inputs = {path.resolve(): path for path in input_paths}

    def add_files(self, files: Mapping[str, Content]) -> None:
        """Write `files` to temporary paths.

        Raises:
            InputError: If a file would replace an input or a directory.
        """
        for name in files:
            target = self._directory / name
            if path := self._inputs.get(target.resolve()):
                raise InputError(
                    f"The output would replace the input {path}. Choose another --out."
                )
            if target.is_dir():
                raise InputError(f"{target} is a directory. Choose another --out.")
        for name, content in files.items():
            path = self.paths.setdefault(name, self._staging / str(len(self.paths)))
            _write_content(path, content)


@contextmanager
def stage_files(directory: Path, input_paths: Iterable[Path] = ()) -> Iterator[StagedFiles]:
    """Collect files, and move all of them to `directory` if the block raises no exception.

    Raises:
        InputError: If a file cannot be written.
    """
    with _convert_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=directory) as staging:
            yield (staged := StagedFiles(directory, Path(staging), input_paths))
            for name in staged.paths:
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
            for name, path in staged.paths.items():
                path.replace(directory / name)


def write_files(
    output_directory: str | Path, files: Mapping[str, Content], *, input_paths: Iterable[Path] = ()
) -> None:
    """Write all of `files` to `output_directory`, or none.

    Raises:
        InputError: If a file would replace one of `input_paths`, or cannot be written.
    """
    with stage_files(Path(output_directory), input_paths) as staged:
        staged.add_files(files)


def build_tsv_files(tables: Mapping[str, pl.DataFrame]) -> dict[str, Content]:
    """Return each of `tables` under its file name."""
    return {f"{name}.tsv": table for name, table in tables.items()}


def require_writable(directory: Path) -> None:
    """Raise `InputError` unless files can be created in `directory`. It need not exist yet."""
    with _convert_write_errors(directory):
        if directory.is_file():
            raise InputError(f"{directory} is a file, but --out must be a directory.")
        ancestors = directory, *directory.absolute().parents
        existing = next(path for path in ancestors if path.exists() or path.is_symlink())
        tempfile.TemporaryDirectory(prefix=".partial-", dir=existing).cleanup()


@contextmanager
def _convert_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Choose another --out."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = (
                "Free disk space, and run the same command again. A run of several traits resumes "
                "after those that it has finished."
            )
        cause = error.strerror or error
        raise InputError(f"Cannot write to {directory}: {cause}. {remedy}") from error


def _write_content(path: Path, content: Content) -> None:
    with path.open("wb") as file:
        if isinstance(content, pl.LazyFrame):
            content.sink_parquet(file)
        elif isinstance(content, str | bytes):
            file.write(content.encode() if isinstance(content, str) else content)
        else:
            file.writelines(
                iter_tsv_chunks(content) if isinstance(content, pl.DataFrame) else content
            )
