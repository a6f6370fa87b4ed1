"""The store's list of finished runs."""

import json
import uuid
from datetime import UTC, datetime
from typing import Any

from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import FORMAT


def past_runs(address: str, count: int) -> list[dict[str, Any]]:
    """The last ones, oldest first."""
    store = open_store(address)
    return [json.loads(data) for key in store.listing("runs")[-count:] if (data := store.get(key))]


def record_run(command: str, settings: RunSettings, summary: dict[str, Any]) -> None:
    finished = datetime.now(UTC)
    manifest = {
        "format": FORMAT,
        "command": command,
        "finished": finished.isoformat(),
        "settings": settings.model_dump(mode="json"),
        "summary": summary,
    }
    name = f"runs/{finished:%Y%m%dT%H%M%S%f}-{command}-{uuid.uuid4().hex[:8]}.json"
    open_store(settings.store).put(name, json.dumps(manifest).encode())
