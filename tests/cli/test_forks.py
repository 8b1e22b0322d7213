import os
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from moodwire.cli.forks import Forks

WAITING = """
import sys
from moodwire.cli.forks import Forks
forks = Forks(tuple, print, 3)
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("count", [1, 3])
def test_answers_keep_their_order_and_every_process_gets_work(count):
    jobs, answers = [(n, "\udcff", b"x" * (n % 3) * 500_000) for n in range(20)], []
    with closing(Forks(lambda job: (os.getpid(), job), answers.append, count)) as forks:
        for job in jobs:
            forks.submit(job)
        forks.flush()
    assert [job for _, job in answers] == jobs
    assert len({pid for pid, _ in answers}) == count


def test_a_process_that_dies_is_an_error_and_no_later_answer_is_given():
    def work(job):
        return os.kill(os.getpid(), signal.SIGKILL) if job == (2,) else job

    answers = []
    with closing(Forks(work, answers.append, 2)) as forks, pytest.raises(ChildProcessError):
        for n in range(9):
            forks.submit((n,))
    assert answers == [(0,), (1,)]


def test_no_process_outlives_a_parent_that_is_killed():
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-P", "-c", WAITING], **pipes) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) == 3
        parent.kill()
        # The output ends only when the last process that holds it has.
        assert parent.communicate(timeout=60)[0] == b""
