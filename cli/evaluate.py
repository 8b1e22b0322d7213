"""`moodwire evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING

from moodwire.cli.labelled import LabelledFiles
from moodwire.cli.model_choice import ModelChoice
from moodwire.cli.options import Flat
from moodwire.cli.report import print_json, print_line, print_table
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import FileOptions, LabelOptions

if TYPE_CHECKING:
    from moodwire.trainer.evaluation import Evaluation, Measures

_SHOWN_CHARACTERS = 200


def evaluate(
    file: Path,
    /,
    *,
    json: bool = False,
    mistakes: int = 10,
    model: Flat[ModelChoice] = ModelChoice(),
    labels: Flat[LabelOptions] = LabelOptions(),
    options: Flat[FileOptions] = FileOptions(),
) -> int:
    """Measure a model on a labelled file.

    Bad rows are reported on standard error, the rest are measured, and the exit status is 3.

    Parameters
    ----------
    file
        Posts with labels, in any format that `score` reads. Give - for standard input.
    json
        Print one JSON object instead of tables.
    mistakes
        How many of the worst mistakes to show.
    """
    if mistakes < 0:
        raise MoodwireError("--mistakes must be 0 or more.")
    files = LabelledFiles(options, labels)
    rows = files.labelled(file)

    from moodwire.trainer import evaluation

    found = evaluation.evaluate(
        model.load(),
        [post.text for post, _ in rows],
        [label for _, label in rows],
        [post.lang for post, _ in rows],
        mistakes=mistakes,
    )
    if json:
        print_json(found)
    else:
        _show(found)
    return files.status()


def _show(found: "Evaluation") -> None:
    print_line(f"Model {found.model}, on {found.overall.posts:,} posts. In %, with 95% intervals.")
    if found.by_sign:
        print_line("The file has no neutral posts, so each is judged by the sign of its score.")
    if found.overall.unknown:
        print_line("A post that the model cannot read is unknown, and counts as a mistake.")
    groups = [("all", found.overall)]
    if found.polar and not found.by_sign:
        groups.append(("polar, by sign", found.polar))
    groups += [(f"member {name}", each) for name, each in found.members.items()]
    groups += [(f"language {name}", each) for name, each in found.languages.items()]
    print_table(
        ["", "Posts", "Unknown", "Accuracy", "Macro recall", "Macro F1"],
        [[name, *_cells(measures)] for name, measures in groups],
    )
    said = list(next(iter(found.confusion.values())))
    print_table(
        ["Label \\ said", *said],
        [[label, *(f"{row[each]:,}" for each in said)] for label, row in found.confusion.items()],
    )
    print_table(
        ["Confidence", "Posts", "Mean", "Right"],
        [
            [
                f"{b.low:.0%} to {b.high:.0%}",
                f"{b.posts:,}",
                f"{b.confidence:.1%}",
                f"{b.accuracy:.1%}",
            ]
            for b in found.calibration.bins
        ],
    )
    print_line(f"Expected calibration error: {found.calibration.ece:.3f}")
    print_table(
        ["Label", "Said", "Worst mistakes"],
        [
            [each.label, f"{each.predicted} {each.confidence:.0%}", each.text[:_SHOWN_CHARACTERS]]
            for each in found.mistakes
        ],
    )


def _cells(measures: "Measures") -> list[str]:
    figures = (measures.accuracy, measures.macro_recall, measures.macro_f1)
    shown = [f"{100 * f.value:.1f} ({100 * f.low:.0f}-{100 * f.high:.0f})" for f in figures]
    return [f"{measures.posts:,}", f"{measures.unknown:,}", *shown]
