"""Turns a batch's results into records for the topics and an entry for the totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2s

import msgspec
from msgspec.structs import replace

from moodwire.stream.posts import Unreadable
from moodwire.stream.producer import Output
from moodwire.stream.records import Deleted, Labeled, Origin
from moodwire.stream.step import Raw, Results, dead_letter
from moodwire.stream.topics import INCARNATION_HEADER
from moodwire.stream.totals.examples import Sampler, deletion_bit
from moodwire.stream.totals.layout import Summary
from moodwire.stream.totals.ledger import Entry
from moodwire.stream.totals.tally import tally

OUTPUT_TOO_LARGE = "output_too_large"
# What a dead letter needs besides the original bytes.
_DEAD_OVERHEAD = 4096

_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True)
class Prepared:
    results: Results
    outputs: list[Output]
    entry: Entry


@dataclass(frozen=True, kw_only=True)
class Preparer:
    """`secret` keys the author hashes. With no `sampler`, no examples are kept."""

    incarnation: str
    secret: bytes
    record_limit: int
    sampler: Sampler | None

    def prepare(self, records: Sequence[Raw], results: Results) -> Prepared:
        values = list(map(_encode, results.scored))
        keys = [post.id.encode() for post in results.scored]
        if values and max(map(len, values)) + max(map(len, keys)) > self.record_limit:
            self._bury_oversized(results, keys, values)
        labeled, deleted, dead = self._labeled(results), results.deleted, results.dead
        # Base64 makes four bytes of three.
        room = max(self.record_limit - _DEAD_OVERHEAD, 0) * 3 // 4
        letters = [_encode(replace(letter, raw=letter.raw[:room])) for letter in dead]
        outputs = [
            Output("scored", keys, values, [(INCARNATION_HEADER, self.incarnation.encode())]),
            Output("labeled", [keys[i] for i in labeled], list(labeled.values())),
            Output(
                "deleted", [i.encode() for i in deleted], [_encode(Deleted(id=i)) for i in deleted]
            ),
            Output("dead", [letter.cause.encode() for letter in dead], letters),
        ]
        entry = Entry(
            summary=Summary(
                read=len(records),
                scored=len(values),
                labeled=len(labeled),
                deleted=len(deleted),
                ignored=len(results.ignored),
                dead=len(dead),
            ),
            minutes=tally(results.scored),
            examples=self.sampler.choose(results.scored, values) if self.sampler else [],
            deleted=deleted,
            deleted_bits=list(map(deletion_bit, deleted)),
        )
        return Prepared(results, outputs, entry)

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
