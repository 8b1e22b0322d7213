"""The `moodwire` command. Each subcommand is imported only when it runs, so that help is quick."""

import logging
import os
import sys
from contextlib import suppress
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter
from cyclopts.config import Env
from cyclopts.exceptions import UnknownCommandError

from moodwire.cli.extras import TRAIN_EXTRA
from moodwire.cli.options import PREFIX
from moodwire.cli.terminal import tell
from moodwire.models.errors import MoodwireError

COMMANDS = {
    "up": "Run the whole pipeline on this machine, on your sources or a demo stream.",
    "score": "Score a file or a text, with no servers.",
    "feed": "Send files or live streams to the raw topic.",
    "worker": "Score the raw topic.",
    "trainer": "Refit the model from the labelled topic.",
    "dead": "List dead letters by cause, or send them again.",
    "evaluate": "Measure a model on a labelled file.",
    "train": "Fit a model on your own files.",
    "models": "List, show and choose the models of a workspace.",
    "correct": "Send your own labels to the trainer.",
    "reproduce": "Train every model of the two papers, and write a report.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("moodwire")


app = App(
    name="moodwire",
    help="Read the mood of a live stream of posts, and keep learning from it.",
    # A Markdown parser takes longer to import than the help takes to write.
    help_format="plaintext",
    version=_version,
    config=Env(PREFIX, command=False),
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)
for rank, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"moodwire.cli.{name}:{name}", name=name, help=summary, sort_key=rank)


def main() -> None:
    try:
        _start_logging()
        app(exit_on_error=False, print_error=False)
    except MoodwireError as error:
        _fail(str(error))
    except UnknownCommandError:
        # Its own message would import every command, to suggest one.
        _fail(f"No such command. Choose from: {', '.join(COMMANDS)}.", status=2)
    except CycloptsError as error:
        _fail(str(error), status=2)
    except ImportError as error:
        missing = error.name or getattr(error.__cause__, "name", None)
        if missing not in TRAIN_EXTRA:
            raise
        _fail(f"This needs {missing}: install Moodwire with its `train` extra.")
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would fail again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        if error.filename is None:
            raise
        _fail(f"{error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit(130)


class _Stderr(logging.Handler):
    """Looks `sys.stderr` up each time: a progress bar replaces it, to keep logs above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            print(self.format(record), file=sys.stderr, flush=True)


def _start_logging() -> None:
    """Logs go to standard error. Libraries speak only at `debug`, or to warn."""
    level = os.environ.get(f"{PREFIX}LOG", "info").upper()
    if level not in ("DEBUG", "INFO", "WARNING", "ERROR"):
        raise MoodwireError(f"{PREFIX}LOG takes debug, info, warning or error.")
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        datefmt="%H:%M:%S",
        level="INFO" if level == "DEBUG" else "WARNING",
        handlers=[_Stderr()],
    )
    logging.getLogger("moodwire").setLevel(level)
    if level != "DEBUG":
        # It logs each retry as an error. What outlasts the retries reaches us as an exception.
        logging.getLogger("aiokafka").setLevel("CRITICAL")


def _fail(message: str, status: int = 1) -> NoReturn:
    tell(message)
    sys.exit(status)
