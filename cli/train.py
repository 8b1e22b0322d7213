"""`moodwire train`."""

import logging
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from moodwire.cli.labelled import LabelledFiles
from moodwire.cli.model_choice import ModelChoice
from moodwire.cli.options import Flat
from moodwire.cli.report import print_figures, print_json, print_line
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import FileOptions, LabelOptions
from moodwire.trainer.settings import Selection

if TYPE_CHECKING:
    from moodwire.models.bundle import Bundle
    from moodwire.trainer.evaluation import Reals

log = logging.getLogger(__name__)


def train(
    *file: Annotated[Path, Parameter(allow_config=False)],
    out: Path | None = None,
    teacher: str | None = None,
    json: bool = False,
    selection: Flat[Selection] = Selection(),
    model: Flat[ModelChoice] = ModelChoice(),
    labels: Flat[LabelOptions] = LabelOptions(),
    options: Flat[FileOptions] = FileOptions(),
) -> int:
    """Fit a model on your own files.

    A post is learned by its own label, or else the teacher's, or else its auto-label. Training
    starts from the starter, from --model, or from what --workspace serves. That workspace then
    serves the new model, unless it shows a real loss.

    Parameters
    ----------
    file
        Labelled or raw posts, in any format that `score` reads.
    out
        The bundle file to write. By default VERSION.bundle, unless --workspace is given.
    teacher
        A Hugging Face sentiment model, by name or folder, to label the posts that have no label.
    json
        Print one JSON object instead of a table.
    """
    if not file:
        raise MoodwireError("Give at least one file to train on.")
    if selection.from_nothing and model.model:
        raise MoodwireError("Give --from-nothing or --model, not both.")
    if out and (out.is_dir() or not out.absolute().parent.is_dir()):
        raise MoodwireError(
            f"Cannot write {out}: --out takes a file's name, in a folder that exists."
        )
    if out and out.resolve() in [each.resolve() for each in file]:
        raise MoodwireError(f"--out would overwrite {out}, which is a file to train on.")

    from moodwire.trainer import from_files, gate

    files = LabelledFiles(options, labels)
    trained = from_files.train(
        chain.from_iterable(map(files.rows, file)),
        None if selection.from_nothing else model.load(may_be_new=True),
        selection,
        _teacher(teacher) if teacher else None,
    )
    passed, reason = gate.judge(trained.figures, need_gain=False)
    bundle = trained.bundle
    if out or not model.workspace:
        out = out or Path(f"{bundle.version}.bundle")
        out.write_bytes(bundle.to_bytes())
    serves = bool(model.workspace) and _store(bundle, model, serve=passed)

    counts = {name: getattr(trained, name) for name in ("labelled", "taught", "auto_labelled")}
    if json:
        where = {"file": out and str(out), "serves": serves}
        print_json(
            {
                "model": bundle.version,
                **where,
                **counts,
                "reason": reason,
                "figures": trained.figures,
            }
        )
    else:
        sources = [f"{count:,} {name.replace('_', '-')}" for name, count in counts.items() if count]
        print_line(f"Trained {bundle.version} on {' and '.join(sources)} posts. {reason}")
        print_figures(trained.figures)
        if out:
            print_line(f"Saved as {out}. Use it with --model.")
        if serves:
            print_line(f"The workspace {model.workspace} now serves it.")
    if model.workspace and not serves:
        why = "another is pinned" if passed else "it shows a loss"
        raise MoodwireError(
            f"The model is stored, but does not serve: {why}. "
            f"To serve it: moodwire models use {bundle.version} --workspace {model.workspace}"
        )
    return files.status()


def _teacher(name: str) -> Callable[[Sequence[str]], "Reals"]:
    try:
        from moodwire.trainer.teacher import Teacher
    except ModuleNotFoundError as error:
        raise MoodwireError(
            f"--teacher needs {error.name}: install Moodwire with its `teacher` extra."
        ) from error
    import numpy as np

    teacher, step = Teacher(name), 2048

    def label(texts: Sequence[str]) -> "Reals":
        parts = []
        for start in range(0, len(texts), step):
            log.info("The teacher has labelled %d of %d posts.", start, len(texts))
            parts.append(teacher.label(texts[start : start + step]))
        return np.concatenate(parts)

    return label


def _store(bundle: "Bundle", model: ModelChoice, *, serve: bool) -> bool:
    """Whether the workspace serves the bundle now."""
    from moodwire.models.store import Store

    store = Store(model.located().store_url)
    store.publish(bundle) if serve else store.add(bundle)
    return store.serving() == bundle.version
