"""What a file's labels mean."""

from dataclasses import dataclass

from moodwire.models.errors import MoodwireError
from moodwire.models.sentiment import CLASSES, Class
from moodwire.stream.payloads.fields import find_key, plain_name
from moodwire.stream.payloads.limits import shown

# A label's word in lower case, or its number.
Key = str | float
Scheme = dict[Key, Class]

_COLUMNS = (
    *("label", "sentiment", "polarity", "airline_sentiment", "sentiment_label", "target"),
    *("class", "labels", "category"),
)
WORDS: Scheme = {
    degree + word: name
    for name in CLASSES
    for word in (name, name[:3])
    for degree in ("", "very", "extremely", "strongly", "somewhat", "slightly", "weakly")
}
BINARY: Scheme = {0: "negative", 1: "positive"}
ZERO_TO_FOUR: Scheme = {0: "negative", 2: "neutral", 4: "positive"}


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    label_field: str | None = None
    """The field or column with a post's label, if not a common name."""
    labels: str | None = None
    """What the labels mean, such as 0=negative,1=neutral,2=positive."""

    def find(self, keys: tuple[str, ...]) -> str | None:
        names = (self.label_field,) if self.label_field else _COLUMNS
        return next((key for name in names if (key := find_key(name, keys)) is not None), None)

    def scheme(self) -> Scheme:
        """The meanings that were given."""
        scheme = {}
        for pair in self.labels.split(",") if self.labels else ():
            label, _, meaning = pair.rpartition("=")
            if (key := label_key(label)) is None or plain_name(meaning) not in WORDS:
                raise MoodwireError(
                    f"--labels takes pairs such as 0=negative,1=neutral,2=positive, "
                    f"not {shown(pair)}."
                )
            scheme[key] = WORDS[plain_name(meaning)]
        return scheme


def label_key(value: object) -> Key | None:
    """`1`, `"1"` and `"1.0"` are one label, and so are `Positive` and `positive`."""
    text = "" if value is None else str(value).strip()
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return plain_name(text) or text or None
    return number if number - number == 0 else None


def numeric_scheme(numbers: set[float], title: str) -> Scheme:
    """The meaning of a file's numbers, where they can have only one."""
    whole = all(number.is_integer() for number in numbers)
    if whole and min(numbers) == -max(numbers) < 0:
        return {n: CLASSES[1 + (n > 0) - (n < 0)] for n in numbers}
    if {0, 4} <= numbers <= ZERO_TO_FOUR.keys():
        return ZERO_TO_FOUR
    some = sorted(numbers)[:7]
    # Only an example of the form: 0 and 1 are as often neutral and hateful, or 1 and 2 two stars.
    pairs = ",".join(
        f"{number:g}={CLASSES[1 + (2 * i > len(some) - 1) - (2 * i < len(some) - 1)]}"
        for i, number in enumerate(some)
    )
    raise MoodwireError(
        f"{title} labels its posts with the numbers {', '.join(f'{n:g}' for n in some)}, which is "
        f"ambiguous. Say what they mean, in the form --labels={pairs}"
    )
