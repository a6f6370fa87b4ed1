"""The store's list of finished runs, and the removal of what is old."""

import json
import re
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any

from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.housekeeping import PruneSettings
from llmevalrec_core.store import Entry, Store, open_store
from llmevalrec_core.store.results import FORMAT, MANIFEST


def past_runs(address: str, count: int) -> list[dict[str, Any]]:
    """The last ones, oldest first."""
    return [_manifest(address, key) for key in open_store(address).listing("runs")[-count:]]


def _manifest(address: str, key: str) -> dict[str, Any]:
    try:
        return dict(json.loads(open_store(address).get(key) or b""))
    except ValueError:
        summary = {"answer": f"{address}/{key} is damaged."}
        return {"finished": "", "command": "", "settings": {"out": ""}, "summary": summary}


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


UNITS = {
    "results": r"([^/]+/[0-9a-f]{32}[^/]*)/",
    "embeddings": r"[0-9a-f]{32}/v\d+/(?:keys|rows)/(.+)",
    "runs": r"(\d{8}T.+)",
    "replies": r".*/(?:keys|rows)/(.+)",
    "turns": r"([0-9a-f]{32})/v\d+/",
    "readers": r"v\d+/([^/]+)/",
    "catalogue": r"(v\d+/.+)",
    "nights": r"(v\d+/.+)",
}
"""For each folder, the keys that are ours. Those that agree in the group go together or not at all."""
CHEAP = ["results", "embeddings", "runs"]


def prune(settings: PruneSettings) -> dict[str, dict[str, int]]:
    """The files and bytes removed from each folder."""
    store, cutoff = open_store(settings.store), datetime.now(UTC) - timedelta(settings.older_than)
    removed = {}
    for folder in dict.fromkeys([*CHEAP, *settings.also]):
        old = _older(store, folder, cutoff)
        if not settings.dry_run:
            _delete(store, [entry.key for entry in old])
        removed[folder] = {"files": len(old), "bytes": sum(entry.size for entry in old)}
    return removed


def _older(store: Store, folder: str, cutoff: datetime) -> list[Entry]:
    units = defaultdict(list)
    for entry in store.entries(folder):
        if ours := re.match(f"{folder}/{UNITS[folder]}", entry.key):
            units[ours[1]].append(entry)
    return [entry for unit in units.values() if all(own.modified < cutoff for own in unit) for entry in unit]


def _delete(store: Store, keys: list[str]) -> None:
    """What points to data goes before the data, so that the store is whole wherever this stops."""
    pointers = {key for key in keys if key.endswith(MANIFEST) or "/keys/" in key}
    with ThreadPoolExecutor(16) as pool:
        for batch in (pointers, set(keys) - pointers):
            list(pool.map(store.delete, batch))
