"""Wall time and peak memory of functions and of whole processes, as rows of the table."""

import subprocess
import time
from typing import NamedTuple

from validation.script import require_program


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None


def time_call(function, repeats=3):
    """Return the cost of the fastest call, and its result. The first may load compiled code."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return Cost(min(times)), result


def time_process(program, *arguments, repeats=3):
    """Return the cost of a command's fastest run."""
    # A child of this process would inherit its peak memory, so GNU time starts the command.
    command = [require_program("time"), "--format", "\n%M", require_program(program)]
    command += map(str, arguments)
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        run = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        runs.append(Cost(time.perf_counter() - start, int(run.stderr.split()[-1]) / 1024))
    return min(runs)


def time_interleaved(*measurements, repeats=3):
    """Return each measurement's minimum cost. Interleaving exposes all to the same system load."""
    rounds = [[measure() for measure in measurements] for _ in range(repeats)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def format_row(job, cost, target="", peer="", peer_seconds=None):
    """Return the cells of one job. Beside a peer, a number as `target` is a speed-up."""
    cells = [job, *map(_format_number, cost), peer, _format_number(peer_seconds)]
    if peer_seconds is None:
        return [*cells, "", target]
    ratio = peer_seconds / cost.seconds
    return [*cells, _format_number(ratio), f"{target}×" + ", missed" * bool(ratio < target)]


def _format_number(value):
    return "" if value is None else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
