"""One refit, in order: is it worth it, fit, judge, publish."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from moodwire.models.bundle import Bundle
from moodwire.models.store import Store
from moodwire.trainer import gate
from moodwire.trainer.examples import Example
from moodwire.trainer.verdict import Verdict

CORRECTION_WORTH = 25
RAREST_CLASS = 0.03
# A bundle that cannot read the posts agrees with half of their labels. Much less is no accident.
LEAST_AGREEMENT = 0.4
_SAMPLE = 5000
_FEWEST_TO_DOUBT = 200

log = logging.getLogger(__name__)


def refit(
    store: Store,
    examples: Sequence[Example],
    sample_stream: Callable[[], Sequence[str]],
    *,
    min_new: int,
    gate_file: Sequence[Example] = (),
    from_nothing: bool = False,
    ensemble: Path | None = None,
) -> Verdict:
    """`examples` come newest first. `sample_stream` gives posts that have no label."""
    version = store.serving()
    serving = store.load(version)
    corrections = [example for example in examples if example.human]
    auto = [example for example in examples if not example.human]
    if store.pinned():
        reason = f"{serving.version} is pinned. `moodwire models use --no-pin` releases it."
        return Verdict("skipped", reason, serving.version)
    if wanting := _wanting(auto, corrections, min_new):
        return Verdict("skipped", wanting, serving.version)

    base_version = store.base(version)
    afresh = from_nothing and base_version is None
    if not afresh and (doubt := _doubt(serving, auto)):
        return Verdict("rejected", doubt, serving.version)

    # Late, so that a trainer with nothing to do never pays for torch.
    from moodwire.trainer.candidate import fit_candidate
    from moodwire.trainer.ensemble import Ensemble

    mix = Ensemble.read(ensemble) if ensemble else None
    log.info("Refitting on %d auto-labelled posts and %d corrections.", len(auto), len(corrections))
    if afresh:
        candidate, exam = fit_candidate(None, None, auto, (), corrections=corrections, ensemble=mix)
        figures = gate.against_chance(candidate, replace(exam, gate_file=gate_file))
        base_version = candidate.version
    else:
        base = serving if base_version == version else store.load(base_version)
        candidate, exam = fit_candidate(
            serving, base, auto, sample_stream(), corrections=corrections, ensemble=mix
        )
        figures = gate.compare(candidate, serving, base, replace(exam, gate_file=gate_file))

    passed, reason = gate.judge(figures)
    if not passed:
        return Verdict("rejected", reason, serving.version, figures)
    if store.serving() != version or store.pinned():
        reason = "The serving model was changed or pinned while this one was being fitted."
        return Verdict("skipped", reason, store.load_serving().version, figures)
    verdict = Verdict("promoted", reason, candidate.version, figures)
    store.publish(candidate.changed(gate=verdict.stored() | {"base": base_version}))
    return verdict


def _wanting(auto: Sequence[Example], corrections: Sequence[Example], min_new: int) -> str | None:
    """Why there is not enough that is new, if there is not."""
    new = Counter(example.label for example in auto if example.new)
    worth = CORRECTION_WORTH * sum(example.new for example in corrections)
    if new.total() + worth < min_new:
        return f"Too little is new: {new.total() + worth:,} posts' worth, of {min_new:,} needed."
    if worth < min_new and min(new["negative"], new["positive"]) < RAREST_CLASS * new.total():
        return (
            f"The new posts are nearly all of one class: {new['negative']:,} negative and "
            f"{new['positive']:,} positive. Their words would all seem to mean the same."
        )
    return None


def _doubt(serving: Bundle, auto: Sequence[Example]) -> str | None:
    new = [example for example in auto if example.new]
    sample = new[:: len(new) // _SAMPLE + 1]
    if len(sample) < _FEWEST_TO_DOUBT:
        return None
    agreement = gate.credit(serving, sample).mean()
    if agreement >= LEAST_AGREEMENT:
        return None
    return (
        f"The new labels look flipped: the serving model agrees with {agreement:.0%} of them, "
        "where guessing would with 50%."
    )
