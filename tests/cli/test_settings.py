"""docs/settings.md lists what the program accepts. Run this file to write its tables again."""

import inspect
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from moodwire.cli.app import COMMANDS, app
from moodwire.cli.options import PREFIX

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
MARKER = "<!-- `make settings` writes the rest of this page from the code. -->\n"


def flags():
    """Each command's flags, as cyclopts parses them."""
    for name in COMMANDS:
        parts = [part for part in app[name] if not part.startswith("-")]
        for command in [f"{name} {part}" for part in parts] or [name]:
            found = app[name][command.split()[1]] if parts else app[name]
            for argument in found.assemble_argument_collection(parse_docstring=True):
                if argument.show and argument.name.startswith("--") and not argument.children:
                    yield command, argument


def row(argument):
    default = argument.field_info.default
    hidden = argument.name == "--home" or not default or default is inspect.Parameter.empty
    meaning = " ".join(argument.parameter.help.split())
    if choices := argument.get_choices():
        meaning += f" One of {', '.join(choices)}."
    cells = (f"`{argument.name}`", "" if hidden else f"`{default}`", meaning.replace("|", "\\|"))
    return f"| {' | '.join(cells)} |\n"


def tables():
    users, sections = defaultdict(list), defaultdict(list)
    for command, argument in flags():
        users[row(argument)].append(command)
    for line, commands in users.items():
        sections[", ".join(f"`{command}`" for command in commands)].append(line)
    return "".join(
        f"\n## {title}\n\n| Flag | Default | Meaning |\n|---|---|---|\n{''.join(lines)}"
        for title, lines in sections.items()
    )


def test_the_page_lists_exactly_the_settings_that_the_program_accepts():
    assert PAGE.read_text("utf-8").partition(MARKER)[2] == tables(), "run `make settings`"


def test_a_variable_sets_a_flag_and_the_flag_wins(monkeypatch):
    monkeypatch.setenv(f"{PREFIX}KAFKA_SASL", "SCRAM-SHA-512")
    monkeypatch.setenv(f"{PREFIX}RAW_TOPIC", "from-variable")
    _, bound, _ = app.parse_args(["feed", "-", "--raw-topic", "from-flag"])
    assert bound.arguments["connection"].kafka_sasl == "SCRAM-SHA-512"
    assert bound.arguments["workspace"].topic("raw") == "from-flag"


def test_help_imports_nothing_heavy():
    code = "import sys, moodwire.cli.app as a; a.app.help_print([]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert "evaluate" in printed
    heavy = {"numpy", "numba", "faust", "torch", "redis", "aiokafka", "markdown_it"}
    assert heavy.isdisjoint(printed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scroe"], "No such command. Choose from: up, score"),
        (["dead", "--kafka-pasword=s3cret"], "--kafka-pasword"),
        (["dead", "--kafka-pasword", "s3cret"], "--kafka-pasword"),
        (["dead", "--kafka-sasl", "KERBEROS"], "SCRAM-SHA-256"),
    ],
)
def test_a_usage_error_is_one_line_that_quotes_no_secret(offline, arguments, message):
    done = offline.run(*arguments)
    [line] = done.stderr.splitlines()
    assert (done.returncode, message in line, "s3cret" in line) == (2, True, False)


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(MARKER)[0] + MARKER + tables(), "utf-8")
