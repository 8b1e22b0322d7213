"""A batch: all that one poll of the raw topic gave."""

from dataclasses import dataclass
from typing import Self

from moodwire.stream.step import Raw
from moodwire.stream.totals.layout import Mark


@dataclass(frozen=True)
class Stretch:
    """One partition's offsets from `start`, the last one acknowledged, up to `end`.

    There may be no records in them, as when they hold only a transaction's marker.
    """

    partition: int
    start: Mark
    end: int
    records: list[Raw]

    @property
    def first(self) -> int:
        return self.records[0].offset if self.records else self.end

    def after(self, mark: Mark) -> Self:
        """Without the records that are counted already."""
        records = self.records
        if self.first < mark.offset:
            records = [record for record in records if record.offset >= mark.offset]
        return type(self)(self.partition, mark, self.end, records)


@dataclass
class Batch:
    """`reached` has each partition's mark once the batch is done.

    That lies past the stretch's end if more was counted before.
    """

    stretches: list[Stretch]
    fetched_at: float
    reached: dict[int, Mark] | None = None
