"""What came of a refit. Importing it is cheap, so that commands can show one."""

from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

Outcome = Literal["promoted", "rejected", "skipped", "failed"]
Check = Literal[
    "agreement", "checks", "sides", "neutral_share", "corrections", "gate_file", "labels"
]
Change = Literal["gain", "level", "loss"]

NAMES: dict[Check, str] = {
    "agreement": "agreement with held-out auto-labels",
    "checks": "recall on the behaviour checks",
    "sides": "the share of behaviour checks on the right side",
    "neutral_share": "the share of neutral",
    "corrections": "recall on the corrections",
    "gate_file": "recall on the gate file",
    "labels": "recall on held-out labels",
}


class Comparison(msgspec.Struct, frozen=True):
    """One check's figure, from 0 to 1, for each bundle. `against` names who showed the change."""

    check: Check
    posts: int
    candidate: float
    serving: float
    base: float
    change: Change
    against: Literal["serving", "base"] = "serving"

    def __str__(self) -> str:
        before = (
            f"{self.serving:.1%}" if self.against == "serving" else f"the base's {self.base:.1%}"
        )
        return f"{NAMES[self.check]} went from {before} to {self.candidate:.1%}"


class Verdict(msgspec.Struct, frozen=True):
    """`model` is the version that serves afterwards."""

    outcome: Outcome
    reason: str
    model: str | None = None
    figures: list[Comparison] = []
    time: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Verdict":
        return msgspec.convert(stored, cls)

    def stored(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))
