"""Turns a batch's results into records for the topics and an entry for the totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2s

import msgspec
from msgspec.structs import replace

from moodwire.stream.batch import Stretch
from moodwire.stream.posts import Unreadable
from moodwire.stream.producer import Output
from moodwire.stream.records import Dead, Deleted, Labeled, Origin, Scored
from moodwire.stream.step import Results, dead_letter
from moodwire.stream.topics import INCARNATION_HEADER
from moodwire.stream.totals.examples import Sampler, deletion_bit
from moodwire.stream.totals.layout import Summary
from moodwire.stream.totals.ledger import Entry, Move
from moodwire.stream.totals.tally import tally

OUTPUT_TOO_LARGE = "output_too_large"
# What a dead letter needs besides the original bytes.
_DEAD_OVERHEAD = 4096

_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True)
class Prepared:
    outputs: list[Output]
    entry: Entry
    dead: list[Dead]


@dataclass(frozen=True, kw_only=True)
class Preparer:
    """`secret` keys the author hashes. With no `sampler`, no examples are kept."""

    incarnation: str
    secret: bytes
    record_limit: int
    sampler: Sampler | None

    def prepare(self, stretches: Sequence[Stretch], results: Sequence[Results]) -> Prepared:
        """`results` are those of each stretch."""
        scored = Output("scored", [], [], [(INCARNATION_HEADER, self.incarnation.encode())])
        labeled, moves = Output("labeled", [], []), []
        posts, deleted, dead = list[Scored](), list[str](), list[Dead]()
        for stretch, found in zip(stretches, results, strict=True):
            keys, values = self._encode_scored(found)
            learnable = self._labeled(found)
            scored.extend(keys, values)
            labeled.extend([keys[i] for i in learnable], learnable.values())
            posts += found.scored
            deleted += found.deleted
            dead += found.dead
            summary = Summary(
                read=len(stretch.records),
                scored=len(values),
                labeled=len(learnable),
                deleted=len(found.deleted),
                ignored=len(found.ignored),
                dead=len(found.dead),
            )
            moves.append(Move(stretch.partition, stretch.start.offset, stretch.end, summary))
        entry = Entry(
            moves=moves,
            minutes=tally(posts),
            examples=self.sampler.choose(posts, scored.values) if self.sampler else [],
            deleted=deleted,
            deleted_bits=list(map(deletion_bit, deleted)),
        )
        return Prepared([scored, labeled, _deletions(deleted), self._letters(dead)], entry, dead)

    def _encode_scored(self, results: Results) -> tuple[list[bytes], list[bytes]]:
        values = list(map(_encode, results.scored))
        keys = [post.id.encode() for post in results.scored]
        if values and max(map(len, values)) + max(map(len, keys)) > self.record_limit:
            self._bury_oversized(results, keys, values)
        return keys, values

    def _letters(self, dead: Sequence[Dead]) -> Output:
        # Base64 makes four bytes of three.
        room = max(self.record_limit - _DEAD_OVERHEAD, 0) * 3 // 4
        letters = [_encode(replace(letter, raw=letter.raw[:room])) for letter in dead]
        return Output("dead", [letter.cause.encode() for letter in dead], letters)

    def _labeled(self, results: Results) -> dict[int, bytes]:
        """The records to learn from, by their post's index. A repost is no new evidence."""
        return {
            i: _encode(
                Labeled(
                    id=post.id,
                    time=post.time,
                    text=post.text,
                    lang=post.lang,
                    country=post.region.country if post.region else None,
                    label=post.auto_label,
                    by="auto",
                    author=self._hash(results.posts[i].author),
                )
            )
            for i, post in enumerate(results.scored)
            if post.auto_label and not post.repost
        }

    def _hash(self, author: str | None) -> str | None:
        return author and blake2s(author.encode(), key=self.secret, digest_size=8).hexdigest()

    def _bury_oversized(self, results: Results, keys: list[bytes], values: list[bytes]) -> None:
        """Make a dead letter of each post whose record the brokers would refuse."""
        for i in reversed(range(len(values))):
            if (size := len(keys[i]) + len(values[i])) > self.record_limit:
                reason = f"The scored record has {size} bytes; topics take {self.record_limit}."
                origin = results.scored[i].origin
                assert isinstance(origin, Origin)
                problem = Unreadable(OUTPUT_TOO_LARGE, reason)
                results.dead.append(dead_letter(results.sources[i], origin, problem))
                del results.scored[i], results.posts[i], results.sources[i], keys[i], values[i]


def _deletions(ids: Sequence[str]) -> Output:
    return Output("deleted", [i.encode() for i in ids], [_encode(Deleted(id=i)) for i in ids])
