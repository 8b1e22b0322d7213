"""What each method trains, as `methods.toml` gives it."""

import logging
from pathlib import Path
from typing import Any

import msgspec

from moodwire.models.normalization import Normalization
from moodwire.trainer.ensemble import Ensemble, Plan, Table
from moodwire.trainer.recipes.vote import Kind

_QUICK_TUNE_POSTS = 1000
_QUICK_EPOCHS = 1

log = logging.getLogger(__name__)


class Method(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    members: dict[str, Table]
    shared: Table
    votes: dict[str, Kind]
    voters: list[list[str]]
    published: dict[str, float] = {}

    @property
    def normalization(self) -> Normalization:
        normalization: Normalization = self.shared.get("normalization", "moodwire")
        return normalization

    def plans(self, data: Path, vectors: Path, *, quick: bool) -> dict[str, Plan]:
        members: dict[str, Any] = dict(self.members)
        lexicon = members.get("word-counts", {}).values()
        if missing := [name for name in lexicon if not (data / name).is_file()]:
            log.warning("The word-count baseline is left out: %s has no %s.", data, missing[0])
            del members["word-counts"]
        shared = self.shared | {"vectors": str(vectors.absolute())}
        if quick:
            shared |= {"epochs": _QUICK_EPOCHS}
            members = {k: table | {"tune_posts": _QUICK_TUNE_POSTS} for k, table in members.items()}
        return Ensemble.of({"members": members, "shared": shared}, data).plans


def methods() -> dict[str, Method]:
    text = Path(__file__).with_suffix(".toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, Method])
