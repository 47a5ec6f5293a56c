import subprocess
import sys

import pytest

from napari_mtcryo.cli import COMMANDS


@pytest.mark.parametrize("arguments", [["--help"], ["trace", "--help"]])
def test_help_loads_nothing_heavy(arguments):
    program = "import sys; from napari_mtcryo.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
    assert not {"numba", "napari", "qtpy", "cupy", "pandas"} & set(output.stdout.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(mtcryo, command):
    status, output, _ = mtcryo(command, "--help")
    assert status == 0 and f"mtcryo {command}" in output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["trace", "a.mrc"], "--output"),
        (["trace", "absent.mrc", "-o", "a.csv"], "absent.mrc"),
        (
            ["trace", "a.mrc", "-o", "a.csv", "--sensitivity", "7"],
            "--sensitivity: Input should be less than or equal to 1.",
        ),
        (["trace", "a.mrc", "-o", "a.xyz"], ".csv"),
        (["trase"], "trace"),
    ],
)
def test_bad_usage_is_status_2_with_one_message(mtcryo, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    status, _, message = mtcryo(*arguments)
    assert status == 2 and words in message and "Traceback" not in message and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "words"),
    [("[trace]\nsensitivty = 1", "no such setting"), ("sensitivity = 1", "under [trace]"), ("[trace", "not TOML")],
)
def test_bad_settings_are_named(mtcryo, tmp_path, text, words):
    (tmp_path / "s.toml").write_text(text)
    status, _, message = mtcryo("trace", "a.mrc", "-o", tmp_path / "a.csv", "--settings", tmp_path / "s.toml")
    assert status == 2 and words in message and "s.toml" in message


def test_an_interruption_is_status_130(mtcryo, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("napari_mtcryo.workflows.trace.trace_file", interrupt)
    assert mtcryo("trace", "a.mrc", "-o", "a.csv")[0] == 130
