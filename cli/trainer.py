"""`moodwire trainer`."""

import asyncio
import os
import signal
import sys

import msgspec

from moodwire.cli.extras import missing_for_training
from moodwire.cli.labelled import LabelledFiles
from moodwire.cli.options import Flat
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.files import FileOptions, LabelOptions
from moodwire.stream.settings import Retention
from moodwire.stream.workspace import Workspace
from moodwire.trainer.settings import Selection, TrainerSettings


def trainer(
    *,
    once: bool = False,
    settings: Flat[TrainerSettings] = TrainerSettings(),
    selection: Flat[Selection] = Selection(),
    labels: Flat[LabelOptions] = LabelOptions(),
    retention: Flat[Retention] = Retention(),
    workspace: Flat[Workspace] = Workspace(),
    connection: Flat[Connection] = Connection(),
) -> None:
    """Refit the model from the labelled topic, and publish it if it passes the gate.

    Parameters
    ----------
    once
        Read what is there, refit if enough is new, print the verdict as JSON, and stop.
    """
    # Nothing needs finishing: the corpus and the store change only in single steps.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM if once else 0))
    if missing := missing_for_training():
        raise ModuleNotFoundError(name=missing)
    connection = connection.located(workspace.home)
    asyncio.run(connection.check_kafka())
    # One core, and only when the workers leave it free. Libraries read this as they load.
    os.nice(settings.trainer_nice)
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    from moodwire.trainer.examples import Example
    from moodwire.trainer.service import Trainer

    if selection.ensemble:
        from moodwire.trainer.ensemble import Ensemble

        Ensemble.read(selection.ensemble)  # so that a mistake shows now, not at the first refit
    files = LabelledFiles(FileOptions(), labels)
    rows = files.labelled(settings.gate_file) if settings.gate_file else []
    if files.bad:
        raise MoodwireError(f"Mend the gate file {settings.gate_file}: not every row can be used.")
    gate_file = [Example(post.text, label, human=True) for post, label in rows]
    service = Trainer(workspace, connection, settings, selection, retention, gate_file)
    if not once:
        service.run()
    sys.stdout.buffer.write(msgspec.json.encode(service.once()) + b"\n")
