"""A wheel holds the product and nothing else, and works away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.request import urlopen

import pytest

from moodwire.cli.local.process import MOODWIRE, Child

ROOT = Path(__file__).parent.parent
LAYERS = ("models", "stream", "trainer", "cli")
STRAYS = ("models/mine.bundle", "cli/app.py~", "stream/posts.jsonl", "models/__pycache__/a.nbi")


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The source's files, and the wheel of a checkout that also holds strays."""
    source = tmp_path_factory.mktemp("source")
    for layer in LAYERS:
        ignore = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(ROOT / layer, source / layer, ignore=ignore)
    wanted = files_in(source)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for stray in STRAYS:
        (source / stray).parent.mkdir(exist_ok=True)
        (source / stray).touch()
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    [wheel] = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as opened:
        yield wanted, opened


@pytest.fixture
def read_only(built, tmp_path):
    """The wheel, unpacked. Root ignores file modes, so a file stands where each cache would go."""
    built[1].extractall(site := tmp_path / "site")
    for folder in {path.parent for path in site.rglob("*.py")}:
        (folder / "__pycache__").touch()
    return site


def test_the_wheel_holds_every_source_file_and_no_other(built):
    wanted, wheel = built
    found = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert found == {f"moodwire/{name}" for name in wanted}


def test_a_read_only_install_runs_a_file_and_the_page_beside_a_users_own_modules(
    read_only, moodwire, tmp_path
):
    (user := tmp_path / "user").mkdir()
    for layer in LAYERS:
        (user / f"{layer}.py").write_text("raise SystemExit('This is the wrong module.')")
    (user / "posts.csv").write_text("text,location\nwhat a lovely day,Paris\nawful :(,Tokyo\n")
    before, log = files_in(read_only), tmp_path / "up.log"
    env = moodwire.env | {"PYTHONPATH": str(read_only), "HOME": str(user), "PATH": "/usr/bin:/bin"}
    command = [*MOODWIRE, "up", "posts.csv", "--until-done", "--keep", "--no-trainer"]
    with Child("moodwire", command, log, cwd=user, env=env) as up:
        up.wait_until(lambda: "stay up" in log.read_text(), 600)
        page = re.search(r"http://\S+/", log.read_text())[0]
        parts = re.findall(r'"/?(page/[\w.]+)"', urlopen(page).read().decode())
        assert len(parts) > 2
        assert all(urlopen(page + part).read() for part in parts)
        assert b",JP," in urlopen(f"{page}totals.csv?region=*").read()
    assert json.loads(re.search(r'\{"read".*', log.read_text())[0])["scored"] == 2
    assert files_in(read_only) == before
    assert list(user.rglob("*.nbi")), "the kernels belong in the user's cache folder"


def test_kernels_run_where_there_is_no_folder_to_keep_them_in(read_only):
    code = "from moodwire.models import kernels as k; print(k.__file__, k.aligned(5).size)"
    env = {"PYTHONPATH": str(read_only), "HOME": "/dev/null"}
    printed = subprocess.check_output([sys.executable, "-P", "-c", code], env=env, text=True)
    assert printed == f"{read_only}/moodwire/models/kernels.py 5\n"


def test_a_kernel_is_compiled_anew_for_a_change_in_any_file_but_not_for_a_move(tmp_path):
    """Stale code would score wrongly after an upgrade."""
    code = (
        "from moodwire.models import hashing, tokens\n"
        "print(tokens.tokens_of_words([['a']]).keys[0], len(tokens._keys.stats.cache_hits))"
    )

    def key_and_hits(folder):
        env = os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-P", "-c", code], env=env).split()

    one, other = tmp_path / "one", tmp_path / "other"
    for folder in (one, other):
        unwanted = shutil.ignore_patterns("__pycache__", "*.bundle")
        shutil.copytree(ROOT / "models", folder / "moodwire" / "models", ignore=unwanted)
        (folder / "moodwire" / "__init__.py").touch()
    key, hits = key_and_hits(one)
    assert (hits, key_and_hits(other)) == (b"0", [key, b"1"])
    piece = one / "moodwire" / "models" / "hashing.py"
    piece.write_text(piece.read_text().replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    assert key_and_hits(one)[0] != key


def test_a_user_with_no_home_keeps_kernels_beside_the_code(built, tmp_path):
    built[1].extractall(tmp_path)
    code = (
        "import pwd; pwd.getpwuid = {}.__getitem__\n"
        "from moodwire.models import kernels; kernels.aligned(5)"
    )
    subprocess.run(
        [sys.executable, "-P", "-c", code], env={"PYTHONPATH": str(tmp_path)}, check=True
    )
    assert list(tmp_path.glob("moodwire/models/__pycache__/kernels-*/*.nbi"))
