"""Where a reproduction finds its posts. Importing this costs nothing, so that help is quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from moodwire.models.errors import MoodwireError

Labelling = Literal["carriers", "ranking", "given"]


@dataclass(frozen=True, kw_only=True)
class Datasets:
    data: Path = Path()
    """The folder with Sentiment140 and STS-Test and, if you have them, raw/ and lexicons/."""
    train: Path | None = None
    """A labelled file of your own, in place of Sentiment140."""
    test: Path | None = None
    """A labelled file of your own, in place of STS-Test."""
    vectors: Path | None = None
    """A GloVe or word2vec file that embeddings start from. Without it, word2vec is trained."""
    labelling: Labelling | None = None
    """Method A's labels: Moodwire's carriers, the paper's ranking rule, or the training file's.
    By default, carriers if there are raw posts."""

    def check(self) -> None:
        if not self.data.is_dir():
            raise MoodwireError(f"--data takes a folder, and {self.data} is none.")
        for name in ("train", "test", "vectors"):
            if (path := getattr(self, name)) and not path.is_file():
                raise MoodwireError(f"--{name} takes a file, and {path} is none.")
