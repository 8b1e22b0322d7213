"""The script that a user would write with VADER: `python plain_vader.py FILE > OUT`."""

import csv
import json
import sys
from pathlib import Path

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer


def main(path: Path) -> None:
    scores = SentimentIntensityAnalyzer().polarity_scores
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            rows, writer = csv.reader(file), csv.writer(sys.stdout)
            header = next(rows)
            column = header.index("text")
            writer.writerow([*header, "score"])
            writer.writerows([*row, scores(row[column])["compound"]] for row in rows)
        else:
            for line in file:
                row = json.loads(line)
                row["score"] = scores(row["text"])["compound"]
                sys.stdout.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
