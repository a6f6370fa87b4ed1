"""Keeps other runs from replacing the reports of a schedule.

A schedule reserves its `--out`, with a file there that stands for its settings. A run with other settings is ad hoc,
and writes to a folder inside.
"""

from contextlib import suppress
from copy import replace
from typing import cast

from pydantic import BaseModel, ValidationError

from llmevalrec_core.nights.series import deciding_settings
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.nights import NightSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import digest

FILE = ".schedule.json"


class Reservation(BaseModel):
    settings: str
    is_deployed: bool
    """The command line cannot take over from a deployment."""


def reserve(settings: NightSettings, *, is_deployed: bool) -> None:
    earlier = _reservation(settings.top_folder)
    if is_deployed or not (earlier and earlier.is_deployed):
        own = Reservation(settings=_name(settings), is_deployed=is_deployed)
        open_store(settings.top_folder).put(FILE, own.model_dump_json().encode())


def placed[S: RunSettings](settings: S) -> S:
    """With the `out` that this run may write to."""
    top, name = settings.out, "last"
    if isinstance(settings, NightSettings):
        top, name = settings.top_folder, _name(settings)
    if (reservation := _reservation(top)) and reservation.settings != name:
        return cast(S, replace(settings, out=f"{top.rstrip('/')}/ad-hoc/{name}"))
    return settings


def _name(settings: NightSettings) -> str:
    return digest(deciding_settings(settings, exclude={"out", "note", "export_mind"}, exclude_defaults=True))[:8]


def _reservation(folder: str) -> Reservation | None:
    with suppress(ValidationError):
        return Reservation.model_validate_json(open_store(folder).get(FILE) or b"")
    return None
