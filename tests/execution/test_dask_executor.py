"""Traits distributed over a real scheduler and two workers on loopback."""

import json
import socket
import subprocess
import sys
import time

import distributed
import polars as pl
import pytest

import cnvstat
from cnvstat.execution import dask_executor
from tests.commands import build_command_line, read_tsv, run_cli

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard"


def wait_until(condition, *processes):
    deadline = time.monotonic() + 120
    while not condition():
        assert all(process.poll() is None for process in processes)
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def dask_cluster(tmp_path):
    """Yield the scheduler's address, and its process followed by the workers'."""
    processes, file = [], tmp_path / "scheduler.json"

    def start_process(*arguments):
        command = sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", file
        dashboard_arguments = "--dashboard-address", "127.0.0.1:0"
        with (tmp_path / f"{len(processes)}.log").open("w") as log:
            processes.append(
                subprocess.Popen([*command, *dashboard_arguments], stderr=log, cwd=tmp_path)
            )

    try:
        start_process("scheduler", "--port", "0")
        for _ in range(2):
            start_process("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
        logs = [tmp_path / f"{number}.log" for number in (1, 2)]
        wait_until(lambda: all("Registered to" in log.read_text() for log in logs), *processes)
        yield json.loads(file.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def run_scan_and_kill(target_process, arguments, output_directory):
    """Start a scan, kill a process once a trait is done, and return the scan's status and notes."""
    command = build_command_line(*arguments, "--out", output_directory)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: list(output_directory.glob("checkpoints/*.zip")), process)
        target_process.kill()
        assert len(list(output_directory.glob("checkpoints/*.zip"))) < 10
        notes = process.communicate(timeout=120)[1]
    return process.returncode, notes


@pytest.mark.slow
def test_cluster_matches_local_tables_after_worker_and_scheduler_loss(
    dask_cluster, multi_trait_arguments, tmp_path
):
    address, (scheduler, worker, _) = dask_cluster
    arguments = "scan", *multi_trait_arguments, "--trait", "t?,flat", "--replicates", 10_000
    for threads in 1, 2:
        run_cli(*arguments, "--threads", threads, "--out", tmp_path / str(threads))
    expected = (tmp_path / "1/scan.tsv").read_text()
    assert (tmp_path / "2/scan.tsv").read_text() == expected

    cluster_arguments = *arguments, "--scheduler", address
    status, notes = run_scan_and_kill(worker, cluster_arguments, tmp_path / "cluster")
    assert status == 0
    assert "The trait flat was not tested" in notes
    assert (tmp_path / "cluster/scan.tsv").read_text() == expected

    status, notes = run_scan_and_kill(scheduler, cluster_arguments, tmp_path / "lost")
    assert status == 2
    assert "run the same command" in notes
    assert "Traceback" not in notes
    run_cli(*arguments, "--out", tmp_path / "lost")
    assert (tmp_path / "lost/scan.tsv").read_text() == expected


def test_unresponsive_scheduler_raises_input_error(multi_trait_arguments, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}"
        with pytest.raises(cnvstat.InputError, match=f"No Dask scheduler responds at {address}"):
            cnvstat.burden(
                cnvstat.read(multi_trait_arguments[0], multi_trait_arguments[2]), scheduler=address
            )


@pytest.mark.slow
def test_one_trait_resumes_by_block_after_the_last_worker_dies(dask_cluster, simulated, tmp_path):
    address, (_, *workers) = dask_cluster
    calls = read_tsv(simulated / "calls.tsv").cast({"chrom": pl.String})
    chromosome = pl.col("chrom").replace({"1": "X", "2": "Y"})
    calls.with_columns(chromosome).write_csv(path := tmp_path / "calls.csv")
    arguments = "scan", path, "--samples", simulated / "samples.tsv", "--replicates", 50_000
    run_cli(*arguments, "--out", tmp_path / "local")

    arguments = *arguments, "--scheduler", address, "--out", tmp_path / "cluster"
    workers[0].kill()
    with subprocess.Popen(build_command_line(*arguments), stderr=subprocess.PIPE, text=True) as run:
        wait_until(lambda: list(tmp_path.glob("cluster/checkpoints/*-block*.zip")), run)
        workers[1].kill()
        assert any("Waiting for a worker" in line for line in run.stderr)
        run.kill()

    command = sys.executable, "-m", "dask", "worker", address, "--no-nanny", *LOOPBACK
    command = *command, "--dashboard-address", "127.0.0.1:0"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path) as worker:
        try:
            run_cli(*arguments)
            notes = json.loads((tmp_path / "cluster/run.json").read_text())["notes"]
            assert any("finished block" in note for note in notes)
            tables = [(tmp_path / name / "scan.tsv").read_text() for name in ("local", "cluster")]
            assert tables[0] == tables[1]

            with distributed.Client(address, set_as_default=False) as client:
                client.run(
                    exec, "import cnvstat.execution.dask_executor as m; m.__version__ = '0'", {}
                )
            with pytest.raises(cnvstat.InputError, match="A worker has cnvstat 0"):
                cnvstat.burden(cnvstat.read(path, simulated / "samples.tsv"), scheduler=address)
        finally:
            worker.kill()
