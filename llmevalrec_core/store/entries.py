"""What a store knows of a file without reading it."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, order=True)
class Entry:
    key: str
    size: int
    modified: datetime
    stamp: str
    """Changes when the file does."""
