"""What the README and docs/ show is real: commands, flags, variables and links.

Every command is parsed. Those in code blocks are also run, on invented posts, unless they need
another machine, never end, or train a model.
"""

import csv
import json
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from cyclopts.exceptions import MissingArgumentError
from xopen import xopen

from moodwire.cli.app import app
from moodwire.cli.local.process import free_ports
from moodwire.cli.options import PREFIX
from moodwire.cli.pipeline.services import is_healthy
from moodwire.stream.topics import create_topics

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
RUN = re.compile(
    r"moodwire (score|evaluate|models list|correct|feed|dead|up .*--until-done)"
    r"(?!.*(--kafka|--redis|--model|\b(bluesky|mastodon|x|demo|[A-Z]{3,})\b))"
)
ROWS = [
    {"text": text, "answer": text, "label": label}
    for text, label in [("a lovely day :)", "positive"), ("an awful day", "negative")]
]
# Runs each module as far as the reading of its arguments.
PARSE = """
import argparse, json, runpy, sys
class Parsed(BaseException): pass
def parse(self, real=argparse.ArgumentParser.parse_args):
    raise Parsed(real(self))
argparse.ArgumentParser.parse_args = parse
for sys.argv in json.load(sys.stdin):
    try:
        runpy.run_module(sys.argv[0], run_name="__main__")
        sys.exit(f"{sys.argv[0]} read no arguments")
    except Parsed:
        pass
"""


def blocks(*languages):
    found = (block for text in PAGES.values() for block in BLOCK.findall(text))
    return [code for language, code in found if language in languages]


SHOWN = {
    re.sub(r"^\$ |\s+# .*", "", line.strip())
    for code in blocks("sh", "console")
    for line in code.replace("\\\n", " ").splitlines()
}
QUOTED = {
    " ".join(code.split())
    for text in PAGES.values()
    for code in re.findall(r"`([^`]+)`", BLOCK.sub("", text))
}


def commands(start):
    lines = (line for line in SHOWN | QUOTED if "COMMAND" not in line)
    return sorted(line for line in lines if line.startswith(f"{start} "))


def words(command):
    """Up to any redirection, with `[VERSION]` and `FILE…` as plain words."""
    return shlex.split(re.sub(r"[\[\]…]| [>|<] .*", "", command))


def test_the_pages_hold_commands_of_every_kind():
    assert {'moodwire score --text "best day ever :)"', "make run"} <= SHOWN
    assert {"moodwire models rollback", "--text-field"} <= QUOTED


@pytest.mark.parametrize("command", commands("moodwire"))
def test_a_command_parses(command):
    # In a sentence, a command may be named without its file.
    with suppress(*() if command in SHOWN else (MissingArgumentError,)):
        app.parse_args(words(command)[1:], exit_on_error=False, print_error=False)


@pytest.mark.parametrize("command", sorted(filter(RUN.match, SHOWN)))
def test_a_command_runs(command, moodwire, servers, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = words(command)[1:]
    for name in filter(re.compile(r"\w+\.(csv|jsonl)").match, arguments):
        with xopen(name, "w", threads=0) as file:
            if ".csv" in name:
                csv.writer(file).writerows([ROWS[0], *(row.values() for row in ROWS)])
            else:
                file.writelines(json.dumps(row) + "\n" for row in ROWS)
    create_topics(servers, workspace)
    done = moodwire.run(*arguments)
    assert done.returncode == 0, done.stderr
    assert done.stdout or arguments[0] == "feed"


def test_a_worker_answers_each_curl(moodwire):
    [port] = free_ports(1)
    moodwire.start("worker", "--port", port).wait_until(lambda: is_healthy("127.0.0.1", port))
    paths = [path for line in commands("curl") for path in re.findall(r":6066(/[^' ]*)", line)]
    assert paths
    for path in paths:
        assert urlopen(f"http://127.0.0.1:{port}{path}").status == 200


def test_python_examples_run(capsys):
    for code in blocks("python"):
        exec(code, {})
    assert "positive" in capsys.readouterr().out


def test_each_module_takes_the_arguments_that_it_is_given():
    calls = [words(command)[2:] for command in commands("python -m")]
    for module, *_ in calls:
        path = ROOT / module.removeprefix("moodwire.").replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), module
    given = json.dumps([call for call in calls if call[1:]])
    done = subprocess.run(
        [sys.executable, "-c", PARSE], input=given, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_make_has_each_target():
    targets = re.findall(r"^([a-z]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {words(command)[1] for command in commands("make")} <= set(targets)


def test_each_flag_and_variable_that_is_named_alone_exists():
    # Another test holds the settings page to the program.
    settings = re.findall(r"^\| `(--[\w-]+)", PAGES[ROOT / "docs/settings.md"], re.MULTILINE)
    scripts = [*ROOT.glob("benchmarks/**/*.py"), *ROOT.glob("trainer/starter/*.py")]
    others = [flag for path in scripts for flag in re.findall(r'"(--[\w-]+)"', path.read_text())]
    named = {code.split()[0].split("=")[0] for code in QUOTED if re.match(r"--\w", code)}
    assert named - {*settings, *others, "--help"} == set()
    variables = {PREFIX + flag[2:].upper().replace("-", "_") for flag in [*settings, "--log"]}
    assert set(re.findall(rf"{PREFIX}[A-Z_]+", "".join(PAGES.values()))) - variables == set()


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert anchor in ("", *anchors), f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[ROOT / "README.md"]))
    assert linked == {path.name for path in ROOT.glob("docs/*.md")}
