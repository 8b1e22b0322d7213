"""The ensemble file: which members a bundle has, their settings, and how they vote."""

import re
import tomllib
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import msgspec

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.trainer.recipes.core.together import CORE, FROM_NOTHING, Pace
from moodwire.trainer.recipes.recipe import Count, Recipe
from moodwire.trainer.recipes.vote import MOST_SEARCHED, Kind

MOST_TRIALS = 100
Table = dict[str, Any]


class _File(msgspec.Struct, forbid_unknown_fields=True):
    members: Annotated[dict[str, Table], msgspec.Meta(min_length=1)]
    vote: Kind = "calibrated"
    shared: Table = {}
    core: Table = {}


class _Member(msgspec.Struct):
    """The keys of a member's table that are not its recipe's."""

    recipe: str
    tune: dict[str, Annotated[list[Any], msgspec.Meta(min_length=1)]] = {}
    tune_posts: Count | None = None
    posts: Count | None = None


class Plan(msgspec.Struct, frozen=True):
    """One recipe for each choice of the `tuned` settings, and the most posts to use."""

    trials: list[Recipe]
    tuned: list[str]
    tune_posts: int | None
    posts: int | None


@dataclass(frozen=True)
class Ensemble:
    """By default, the core members. `written` is the file's content, which a bundle keeps."""

    names: tuple[str, ...] = CORE
    plans: dict[str, Plan] = field(default_factory=dict)
    """For the members that are not core."""
    vote: Kind = "calibrated"
    pace: Table = field(default_factory=dict)
    written: Table | None = None

    @classmethod
    def read(cls, path: Path) -> "Ensemble":
        try:
            return cls.of(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
        except (MoodwireError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise MoodwireError(f"{path}: {error}") from error

    @classmethod
    def of(cls, written: Table, folder: Path = Path()) -> "Ensemble":
        """Files that the settings name are looked for from `folder`."""
        file = _converted(written, _File, "The ensemble")
        _converted(msgspec.structs.asdict(FROM_NOTHING) | file.core, Pace, "[core]")
        if file.vote == "searched" and len(file.members) > MOST_SEARCHED:
            raise MoodwireError(f"A searched vote takes at most {MOST_SEARCHED} members.")
        plans: dict[str, Plan] = {}
        for name, table in file.members.items():
            if name not in CORE:
                plans[name] = _plan(name, table, file.shared, folder, plans)
            elif table:
                raise MoodwireError(
                    f"[members.{name}] takes no settings: the core members share those in [core]. "
                    "For a member of another recipe, choose another name."
                )
        taken = {key for plan in plans.values() for key in plan.trials[0].__struct_fields__}
        if unused := file.shared.keys() - taken:
            raise MoodwireError(f"[shared]: no member has the setting `{min(unused)}`.")
        return cls(tuple(file.members), plans, file.vote, file.core, written)

    @classmethod
    def of_bundle(cls, bundle: Bundle | None) -> "Ensemble":
        if not bundle or not bundle.manifest.ensemble:
            return cls()
        try:
            return cls.of(bundle.manifest.ensemble)
        except MoodwireError as error:
            raise MoodwireError(
                f"The ensemble of {bundle.version} cannot be followed from here, so give its file "
                f"with --ensemble. {error}"
            ) from error

    @property
    def has_core(self) -> bool:
        return len(self.names) > len(self.plans)


def _plan(name: str, table: Table, shared: Table, folder: Path, earlier: dict[str, Plan]) -> Plan:
    # Late, so that a refit of the core members does not load every library.
    from moodwire.trainer.recipes.catalogue import RECIPES

    where = f"[members.{name}]"
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII) or name == "vocabulary":
        raise MoodwireError(f"{where}: use letters, digits, - and _, but not `vocabulary`.")
    member = _converted({"recipe": name} | table, _Member, where)
    if member.recipe not in RECIPES:
        raise MoodwireError(
            f"{where}: `{member.recipe}` is no recipe. Set `recipe` to one of "
            f"{', '.join(RECIPES)}; or name the member {', '.join(CORE)} for a core one."
        )
    kind = RECIPES[member.recipe]
    settings = {key: value for key, value in shared.items() if key in kind.__struct_fields__}
    settings |= {key: value for key, value in table.items() if key not in _Member.__struct_fields__}
    trials = []
    for choice in product(*member.tune.values()):
        chosen = dict(zip(member.tune, choice, strict=True))
        trials.append(_converted(settings | chosen, kind, where, folder))
        if len(trials) > MOST_TRIALS:
            raise MoodwireError(f"{where}: `tune` asks for more than {MOST_TRIALS} trials.")
        if missing := set(trials[-1].needs()) - earlier.keys():
            raise MoodwireError(f"{where} needs a member named {min(missing)} before it.")
    return Plan(trials, list(member.tune), member.tune_posts, member.posts)


def _converted(table: Table, kind: Any, where: str, folder: Path = Path()) -> Any:
    def file_named(_: type, name: str) -> Path:
        path = folder / Path(name).expanduser()
        if not path.is_file():
            raise ValueError(f"There is no file {path}")
        return path

    try:
        return msgspec.convert(table, kind, dec_hook=file_named)
    except msgspec.ValidationError as error:
        known = f" It takes {', '.join(kind.__struct_fields__)}." * ("unknown field" in str(error))
        raise MoodwireError(f"{where}: {str(error).replace('$.', '')}.{known}") from error
