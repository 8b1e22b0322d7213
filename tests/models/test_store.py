import json
import multiprocessing
import os
import signal
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import pytest
from fsspec.implementations.memory import MemoryFileSystem
from msgspec.structs import replace

from moodwire.models import load
from moodwire.models import store as store_module
from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.trainer.fit import fit
from moodwire.trainer.lessons import Lessons, certain


@pytest.fixture(scope="module")
def tiny():
    labels = ["positive", "negative", "neutral"] * 4
    return fit(Lessons.of([f"a {label} day" for label in labels], certain(labels)), None)


@pytest.fixture
def bundle(tiny):
    def numbered(n, **gate):
        created = tiny.manifest.created + timedelta(seconds=n)
        manifest = replace(tiny.manifest, version=f"v{n}", created=created, gate=gate or None)
        return Bundle(manifest, tiny.parts)

    return numbered


@pytest.fixture(params=["folder", "url"])
def store(request, tmp_path):
    url = str(tmp_path / "models") if request.param == "folder" else f"memory://{uuid.uuid4()}"
    return Store(url, keep=3)


def versions(store):
    return [manifest.version for manifest in store.history()]


def test_an_empty_store_serves_the_starter(store):
    assert (store.serving(), store.history(), store.last_refit()) == (None, [], None)
    assert store.manifest(None).version == load().version


def test_the_last_bundle_published_serves(store, bundle):
    store.publish(bundle(1))
    store.publish(bundle(2))
    assert store.load_serving().version == "v2"
    assert versions(store) == ["v2", "v1"]


def test_a_pin_outlasts_later_bundles_and_pruning(store, bundle):
    store.publish(bundle(1))
    store.use("v1")
    for n in range(2, 7):
        store.publish(bundle(n))
    assert store.load_serving().version == "v1"
    store.use("v1", pin=False)
    assert (store.serving(), store.pinned()) == ("v1", False)
    store.publish(bundle(7))
    assert store.serving() == "v7"


def test_rollback_steps_back_as_far_as_the_starter(store, bundle):
    store.publish(bundle(1))
    store.publish(bundle(2))
    assert [store.rollback(), store.serving(), store.rollback()] == ["v1", "v1", None]
    with pytest.raises(MoodwireError, match="nothing to roll back"):
        store.rollback()


def test_rollback_undoes_a_use_and_keeps_the_pin(store, bundle):
    store.publish(bundle(1))
    store.publish(bundle(2))
    store.use("v1")
    assert (store.rollback(), store.serving(), store.pinned()) == ("v2", "v2", True)


def test_pruning_keeps_the_newest_and_their_base(store, bundle):
    store.publish(bundle(1))
    for n in range(2, 7):
        store.publish(bundle(n, base="v1"))
    assert versions(store) == ["v6", "v5", "v4", "v1"]
    assert [store.base("v6"), store.base("v1"), store.base(None)] == ["v1", "v1", None]


def test_a_bundle_that_never_served_is_pruned_only_once_it_is_old(store, bundle):
    store.add(bundle(-7200))
    store.add(bundle(0))
    for n in range(1, 4):
        store.publish(bundle(n))
    assert versions(store) == ["v3", "v2", "v1", "v0"]


def test_a_damaged_bundle_is_refused_and_can_be_rolled_back(tmp_path, bundle):
    store = Store(str(tmp_path))
    store.publish(bundle(1))
    store.publish(bundle(2))
    path = tmp_path / "bundles/v2.bundle"
    path.write_bytes(path.read_bytes()[:-200])
    for attempt in (store.load_serving, lambda: store.use("v2")):
        with pytest.raises(MoodwireError, match=r"v2\.bundle"):
            attempt()
    assert store.rollback() == "v1"


def test_a_damaged_line_is_reported_and_use_mends_it(tmp_path, bundle):
    store = Store(str(tmp_path))
    store.publish(bundle(1))
    (tmp_path / "line.json").write_text("{")
    with pytest.raises(MoodwireError, match="models use"):
        store.serving()
    store.use("v1", pin=False)
    assert store.serving() == "v1"


@pytest.mark.parametrize("version", ["../../elsewhere", "v9", ""])
def test_only_a_stored_version_can_be_used(store, version):
    with pytest.raises(MoodwireError, match="models list"):
        store.use(version)
    assert not store.pinned()


def test_two_publishers_never_show_a_reader_a_broken_store(tmp_path, bundle):
    def publish(first):
        for n in range(first, 12, 2):
            Store(str(tmp_path), keep=4).publish(bundle(n))

    store = Store(str(tmp_path))
    store.publish(bundle(0))
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(publish, first) for first in (1, 2)]
        while not all(run.done() for run in runs):
            version = store.serving()
            assert (tmp_path / f"bundles/{version}.bundle").exists() or store.serving() != version
    assert [run.result() for run in runs] == [None, None]
    assert store.load_serving().version in ("v10", "v11")


def test_an_outage_in_a_clients_own_error_class_is_one_clear_error(monkeypatch):
    """A worker keeps its model on a MoodwireError, and ends on any other."""

    class EndpointError(Exception):
        pass

    def fail(*_):
        raise EndpointError("no route")

    monkeypatch.setattr(MemoryFileSystem, "cat_file", fail)
    with pytest.raises(MoodwireError, match=r"Cannot use the model store at .*: no route"):
        Store(f"memory://{uuid.uuid4()}").serving()


def test_a_refit_copied_in_without_its_base_is_its_own_base(store, bundle):
    store.add(bundle(2, base="v1"))
    assert store.base("v2") == "v2"
    store.add(bundle(1))
    assert store.base("v2") == "v1"


def publish_and_die(folder, bundle, lines):
    """SIGKILL this process once the store has run so many lines."""
    ran = count()

    def trace(frame, event, _):
        if event == "line" and next(ran) == lines:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace if frame.f_code.co_filename == store_module.__file__ else None

    sys.settrace(trace)
    Store(folder, keep=1).publish(bundle)


def test_sigkill_anywhere_in_a_publish_leaves_the_store_usable(tmp_path, bundle):
    old, new, later, served = bundle(1), bundle(2), bundle(3), set()
    for lines in count(0, 11):
        folder = str(tmp_path / str(lines))
        store = Store(folder, keep=1)
        store.publish(old)
        child = multiprocessing.get_context("fork").Process(
            target=publish_and_die, args=(folder, new, lines)
        )
        child.start()
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        served.add(store.load_serving().version)
        store.publish(later)
        assert store.manifest(store.serving()).version == "v3"
    assert served == {"v1", "v2"}


def test_the_models_command_lists_shows_pins_and_rolls_back(offline, workspace, bundle, tmp_path):
    store = Store(workspace.store_url)
    store.publish(bundle(1))
    (tmp_path / "mine.bundle").write_bytes(bundle(2).to_bytes())
    assert "serves v2" in offline.run("models", "use", tmp_path / "mine.bundle").stdout
    listed = json.loads(offline.run("models", "list", "--json").stdout)
    assert (listed["serving"], listed["pinned"]) == ("v2", True)
    assert [each["version"] for each in listed["models"]] == ["v2", "v1", load().version]
    assert "serves v1" in offline.run("models", "rollback").stdout
    assert "Version  v1" in offline.run("models", "show").stdout


def test_a_skipped_refit_does_not_hide_the_last_verdict(store):
    rejected, skipped = {"outcome": "rejected"}, {"outcome": "skipped"}
    store.record_refit(skipped)
    assert store.last_refit(attempted=True) is None
    store.record_refit(rejected)
    store.record_refit(skipped)
    assert (store.last_refit(), store.last_refit(attempted=True)) == (skipped, rejected)


def test_each_change_of_the_serving_version_is_recorded_and_nothing_else(store, bundle):
    store.publish(bundle(1))
    store.use("v1")
    store.publish(bundle(2))
    store.use(None)
    store.rollback()
    assert [(change.how, change.version) for change in store.changes()] == [
        ("publish", "v1"),
        ("use", None),
        ("rollback", "v2"),
    ]


def test_a_command_removes_nothing_that_the_trainer_was_told_to_keep(tmp_path, bundle):
    for n in range(1, 14):
        Store(str(tmp_path), keep=30).publish(bundle(n))
    store = Store(str(tmp_path))
    store.publish(bundle(14))
    store.use("v14", pin=False)
    assert len(versions(store)) == 14
    assert [store.rollback() for _ in range(13)][-1] == "v1"
