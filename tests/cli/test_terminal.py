"""Help, completion, piped output and signals."""

import shlex
import signal
import subprocess

import pytest

from cnvstat.cli.app import build_app, main
from cnvstat.cli.catalog import COMMAND_GROUPS
from tests.commands import build_command_line, get_input_arguments, run_cli

COMMANDS = [command for commands in COMMAND_GROUPS.values() for command in commands]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_help_shows_an_example_that_parses(command, capsys):
    words = command.name.split()
    run_cli(*words, "--help")
    assert f"Example: cnvstat {command.name}" in capsys.readouterr().out
    arguments = [*words, *shlex.split(command.example)]
    function, *_ = build_app(words[0]).parse_args(arguments, exit_on_error=False)
    assert function.__doc__ == command.build_function().__doc__


@pytest.mark.parametrize("name", ["plink", "completion"])
def test_help_of_a_tool_shows_an_example(name, capsys):
    run_cli(name, "--help")
    assert f"Example: cnvstat {name}" in capsys.readouterr().out


def test_bash_completes_commands_and_options(capsys, tmp_path):
    run_cli("completion", "bash")
    (tmp_path / "script").write_text(capsys.readouterr().out)
    for words, expected in ("om", "omnibus"), ("scan --covar", "--covariates"):
        complete = (
            f"source ./script; COMP_WORDS=(cnvstat {words}); COMP_CWORD={len(words.split())};"
            "_cnvstat; echo $COMPREPLY"
        )
        assert subprocess.check_output(["bash", "-c", complete], cwd=tmp_path).split() == [
            expected.encode()
        ]


def test_quiet_prints_errors_only(simulated, tmp_path, capsys):
    run_cli("burden", *get_input_arguments(simulated), "--quiet", "--out", tmp_path)
    assert capsys.readouterr() == ("", "")
    assert "Trait phenotype" in (tmp_path / "run.json").read_text()
    assert main(["burden", str(tmp_path / "absent.cnv"), "--quiet"]) == 2
    assert capsys.readouterr().err.startswith("Error: ")


def test_a_pipe_gets_no_colour_or_progress(simulated, tmp_path):
    for arguments in ["--help"], ["scan", *get_input_arguments(simulated), "--out", tmp_path]:
        printed = subprocess.check_output(build_command_line(*arguments), stderr=subprocess.STDOUT)
        assert b"scan" in printed
        assert b"\x1b" not in printed
        assert b"\r" not in printed


def test_sigint_exits_with_130_and_writes_nothing(simulated, tmp_path):
    command = build_command_line(
        "scan", *get_input_arguments(simulated), "--replicates", 10**7, "--out", tmp_path
    )

    def restore_sigint_handler():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=restore_sigint_handler
    ) as process:
        # This is the last message before the null draws.
        assert any(line.startswith("Coding") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        remaining_output = process.stderr.read()
    assert (process.returncode, remaining_output) == (130, "Interrupted.\n")
    assert not list(tmp_path.iterdir())
