"""Execution of native decoders in a child process, where a corrupt file cannot crash the caller."""

import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

ItemT = TypeVar("ItemT")

# multiprocessing would import the caller's main module again, which most scripts do not permit.
_PROGRAM = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"import {__name__} as module; module.serve_request()"
)


class DecoderError(Exception):
    """The generator in the child process raised an exception, or the process crashed."""


def iter_in_subprocess(
    generator: Callable[..., Iterator[ItemT]], *arguments: Any
) -> Generator[ItemT, None, None]:
    """Yield the items of `generator(*arguments)`, which must be a module-level function."""
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", "-c", _PROGRAM]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin
        assert process.stdout
        try:
            with process.stdin:
                process.stdin.write(pickle.dumps(sys.path) + pickle.dumps((generator, arguments)))
            while not isinstance(item := pickle.load(process.stdout), StopIteration):
                if isinstance(item, DecoderError):
                    raise item
                yield item
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            raise DecoderError("the decoder terminated") from error
        finally:
            process.kill()


def serve_request() -> None:
    """Run the generator that the parent process sent, and send back its items."""

    def send_item(item: object) -> None:
        pickle.dump(item, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    generator, arguments = pickle.load(sys.stdin.buffer)
    try:
        for item in generator(*arguments):
            send_item(item)
        send_item(StopIteration())
    except Exception as error:  # The decoders raise nothing narrower.
        send_item(DecoderError(str(error).strip().rstrip(".")))
