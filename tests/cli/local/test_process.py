import signal
import socket
import sys

import psutil
import pytest

from moodwire.cli.local.process import Child, claimed_port, free_ports
from moodwire.models.errors import MoodwireError

PARENT = """
import time
from moodwire.cli.local.process import Child
child = Child("sleeper", ["sh", "-c", "sleep 600 & sleep 600"])
time.sleep(600)
"""


def alive(processes):
    found = []
    for process in processes:
        try:
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
        except psutil.NoSuchProcess:
            pass
    return found


def sleepers(pid):
    family = psutil.Process(pid).children(recursive=True)
    return family if sum(each.name() == "sleep" for each in family) == 2 else None


def test_a_killed_parent_takes_its_children_and_theirs_with_it(eventually):
    with Child("parent", [sys.executable, "-c", PARENT]) as parent:
        family = eventually(lambda: sleepers(parent.process.pid))
        parent.process.send_signal(signal.SIGKILL)
    eventually(lambda: not alive(family))


def test_a_child_that_ignores_sigterm_is_ended_after_the_grace(eventually):
    child = Child("stubborn", ["sh", "-c", "trap '' TERM; sleep 600 & sleep 600; true"])
    family = eventually(lambda: sleepers(child.process.pid))
    child.stop(grace=0.1)
    assert child.process.returncode == -signal.SIGKILL
    eventually(lambda: not alive(family))


def test_a_child_that_dies_while_awaited_is_named_with_its_log(tmp_path):
    with (
        Child("Server", ["sh", "-c", "echo no room; exit 3"], tmp_path / "log") as child,
        pytest.raises(MoodwireError, match=r"Server stopped with status 3\. See .*log"),
    ):
        child.wait_until(lambda: False)
    assert (tmp_path / "log").read_text() == "no room\n"


def test_a_port_goes_to_one_claim_at_a_time_even_before_anything_listens_on_it():
    (port,) = free_ports(1)
    with claimed_port("127.0.0.1", port) as first, claimed_port("127.0.0.1", port) as second:
        assert first == port != second
    with socket.create_server(("127.0.0.1", port)), claimed_port("127.0.0.1", port) as other:
        assert other != port
    with claimed_port("127.0.0.1", port) as again:
        assert again == port
