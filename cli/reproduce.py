"""`moodwire reproduce`."""

import logging
from pathlib import Path

from moodwire.cli.labelled import LabelledFiles
from moodwire.cli.options import Flat
from moodwire.cli.report import print_json, print_table
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import FileOptions, LabelOptions
from moodwire.trainer.papers.settings import Datasets

log = logging.getLogger(__name__)


def reproduce(
    *,
    out: Path = Path("moodwire-report"),
    quick: bool = False,
    json: bool = False,
    datasets: Flat[Datasets] = Datasets(),
    labels: Flat[LabelOptions] = LabelOptions(),
    options: Flat[FileOptions] = FileOptions(),
) -> int:
    """Train every model of the two papers, and write a report.

    A full run takes hours. Run the same command again to go on after an interruption.

    Parameters
    ----------
    out
        The folder for the report, and for each trained model as a bundle.
    quick
        Use a few thousand posts, which takes minutes.
    json
        Print the rows as one JSON object instead of a table.
    """
    from moodwire.trainer.papers import data, report, study

    files = LabelledFiles(options, labels)
    posts = data.Posts(datasets, data.QUICK if quick else data.FULL, files.rows)
    if (out / report.PAGE).exists() and not (out / report.FIGURES).exists():
        raise MoodwireError(
            f"The report would overwrite {out / report.PAGE}. Choose another --out."
        )
    (out / "models").mkdir(parents=True, exist_ok=True)
    results = study.reproduce(datasets, posts, out / "models", quick=quick)
    report.write_report(results, out)

    rows = [row for section in results.sections for row in section.rows]
    if json:
        print_json({"rows": rows})
    else:
        print_table(
            ["Method", "Model", "Posts", "Accuracy", "Paper"],
            [
                [
                    row.method,
                    row.model,
                    f"{row.posts:,}",
                    *(f"{share:.2%}" if share else "" for share in (row.accuracy, row.published)),
                ]
                for row in rows
            ],
        )
    log.info("The report is %s.", out / report.PAGE)
    return files.status()
