"""The posts that the trainer learns from, and how far it has read, in one SQLite file."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from moodwire.models.errors import MoodwireError
from moodwire.models.sentiment import Class
from moodwire.stream.records import Labeled
from moodwire.trainer.examples import Example, text_keys
from moodwire.trainer.settings import Selection, TrainerSettings

FORMAT = 1
MAX_DELETIONS = 1_000_000

# `key` is what makes a post a duplicate: its fingerprint, or for a correction its exact text,
# since a person may well label "great :)" and "great :(" apart.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS posts (
    rank INTEGER PRIMARY KEY AUTOINCREMENT, key UNIQUE NOT NULL, mark INTEGER NOT NULL,
    human INTEGER NOT NULL, label TEXT NOT NULL, id TEXT, author TEXT, arrived REAL NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_id ON posts (id) WHERE id IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_author ON posts (author) WHERE author IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_class ON posts (human, label, arrived);
CREATE TABLE IF NOT EXISTS deletions (rank INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL);
CREATE TABLE IF NOT EXISTS offsets (
    topic TEXT, partition INTEGER, next INTEGER NOT NULL, PRIMARY KEY (topic, partition)
);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_ADD_AUTO = """
INSERT OR IGNORE INTO posts (key, mark, human, label, id, author, arrived, text)
SELECT :mark, :mark, 0, :label, :id, :author, :arrived, :text
WHERE NOT EXISTS (SELECT 1 FROM deletions WHERE id = :id)
"""
_ADD_HUMAN = """
INSERT OR REPLACE INTO posts (key, mark, human, label, id, arrived, text)
SELECT :text, :mark, 1, :label, :id, :arrived, :text
WHERE NOT EXISTS (SELECT 1 FROM deletions WHERE id = :id)
  AND NOT EXISTS (SELECT 1 FROM posts WHERE key = :text AND (arrived > :arrived
                  OR label = :label AND id IS :id))
"""
_EVICT = """
DELETE FROM posts WHERE rank IN (
    SELECT rank FROM posts WHERE human = 0 AND label = ?
    ORDER BY arrived DESC, rank DESC LIMIT -1 OFFSET ?
)
"""
_EXAMPLES = """
SELECT text, label, human, rank FROM posts
WHERE human = ?1 AND (?1 OR mark NOT IN (SELECT mark FROM posts WHERE human = 1))
ORDER BY arrived DESC, rank DESC LIMIT ?2
"""


class Corpus:
    """`retention` is in seconds. Several trainers may share the file."""

    def __init__(
        self, path: Path, settings: TrainerSettings, selection: Selection, retention: float
    ) -> None:
        self._settings, self._selection, self._retention = settings, selection, retention
        self._path = path
        self._read_to = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._db = sqlite3.connect(path, timeout=600, isolation_level=None)
        with self._explained():
            # Otherwise a deleted text stays in the file's free pages.
            self._db.execute("PRAGMA secure_delete = ON")
            if self._db.execute("PRAGMA user_version").fetchone()[0] not in (0, FORMAT):
                raise MoodwireError(f"{path} was written by a newer Moodwire. Upgrade this one.")
            self._db.executescript(_SCHEMA)
        chosen = f"{selection.country or ''}/{selection.language or ''}".lower()
        with self.changing():
            if self._note("selection") != chosen:
                self._db.execute("DELETE FROM posts WHERE human = 0")
                self._db.execute("DELETE FROM offsets")
                self._set_note("selection", chosen)
        self.trim()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One transaction, so that records and the offset after them are kept together."""
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def add(self, records: Sequence[tuple[Labeled, float]]) -> None:
        """Each record comes with the time of its arrival on the topic."""
        oldest, now = self._oldest(), time.time()
        kept = [
            (post, min(arrived, now))
            for post, arrived in records
            if post.by == "human"
            or (
                post.label != "neutral"
                and arrived > oldest
                and self._selection.takes(post.country, post.lang)
            )
        ]
        found = text_keys([post.text for post, _ in kept])
        capped = 0
        for (post, arrived), key in zip(kept, found, strict=True):
            if post.by == "auto" and post.author and self._is_full(post.author):
                capped += 1
                continue
            row = {"mark": key, "arrived": arrived, "label": post.label, "text": post.text}
            names = {"id": post.id, "author": post.author}
            self._db.execute(_ADD_HUMAN if post.by == "human" else _ADD_AUTO, row | names)
        self._set_note("capped", self.capped() + capped)

    def capped(self) -> int:
        """How many posts the cap on authors has kept out since the last refit."""
        return int(self._note("capped") or 0)

    def delete(self, ids: Iterable[str]) -> None:
        """The ids are remembered, since a deletion can arrive before its post."""
        rows = [(each,) for each in ids]
        self._db.executemany("DELETE FROM posts WHERE id = ?", rows)
        self._db.executemany("INSERT OR IGNORE INTO deletions (id) VALUES (?)", rows)

    def is_deleted(self, id: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM deletions WHERE id = ?", (id,)).fetchone())

    def trim(self) -> None:
        """Drop what is too old, and the oldest of what is too much."""
        with self.changing():
            self._db.execute(
                "DELETE FROM posts WHERE human = 0 AND arrived <= ?", (self._oldest(),)
            )
            for label in ("negative", "positive"):
                self._db.execute(_EVICT, (label, self._settings.corpus_size // 2))
            self._db.execute(
                "DELETE FROM deletions WHERE rank <= (SELECT max(rank) FROM deletions) - ?",
                (MAX_DELETIONS,),
            )

    def offsets(self, topic: str) -> dict[int, int]:
        """The next offset to read in each partition."""
        return dict(
            self._db.execute("SELECT partition, next FROM offsets WHERE topic = ?", [topic])
        )

    def move(self, topic: str, offsets: dict[int, int]) -> None:
        rows = [(topic, partition, offset) for partition, offset in offsets.items()]
        self._db.executemany("REPLACE INTO offsets VALUES (?, ?, ?)", rows)

    def examples(self) -> list[Example]:
        """Corrections, then the auto-labelled posts that none overrules; each newest first."""
        size = self._settings.corpus_size
        with self.changing():
            seen = int(self._note("seen") or 0)
            self._read_to = self._db.execute("SELECT max(rank) FROM posts").fetchone()[0] or seen
            return [
                Example(text, label, bool(human), rank > seen)
                for kind in (1, 0)
                for text, label, human, rank in self._db.execute(_EXAMPLES, (kind, size))
            ]

    def mark_seen(self) -> None:
        """What `examples` last gave is no longer new."""
        with self.changing():
            self._set_note("seen", self._read_to)
            self._set_note("capped", 0)

    def counts(self) -> dict[tuple[bool, Class], int]:
        """The number of posts, by whether a person labelled them and by label."""
        rows = self._db.execute("SELECT human, label, count(*) FROM posts GROUP BY human, label")
        return {(bool(human), label): count for human, label, count in rows}

    def _is_full(self, author: str) -> bool:
        (count,) = self._db.execute(
            "SELECT count(*) FROM posts WHERE author = ?", [author]
        ).fetchone()
        return bool(count >= self._settings.author_cap)

    def _oldest(self) -> float:
        # Text goes a little early, since nothing is trimmed while a refit runs.
        return time.time() - self._retention + min(self._retention / 10, 1800)

    def _note(self, name: str) -> str | int | None:
        row = self._db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def _set_note(self, name: str, value: str | int) -> None:
        self._db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise MoodwireError(
                f"Cannot use the corpus at {self._path}: {error}. If the file is damaged, move it "
                "away, and the trainer starts a new one from the labelled topic."
            ) from error
