"""Whether a list holds an item, and whether a text gives one away."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

YEAR = re.compile(r"\s*\((\d{4})\)\s*$")
ARTICLE = re.compile(r"^(?:the|an?) (?=\S)|, (?:the|an?)$", re.IGNORECASE)
SUBTITLE = re.compile(r": | [-\u2013\u2014] |; or,? ")
WORD = re.compile(r"[^\W_]+")
EVERYDAY = frozenset("it up us her him me you we they them one go yes no more now if once always".split())
"""Titles that nobody could talk without. They count only where they are written as a name."""


def same_item(first: str, second: str) -> bool:
    """Letter case, accents, punctuation and a leading article do not count. Years do, where both have one."""
    (title, year), (other_title, other_year) = _identity(first), _identity(second)
    return title == other_title and (year == other_year or not (year and other_year))


def names_any(text: str, titles: Iterable[str]) -> bool:
    """Errs towards yes: a title's first part or its subtitle alone counts, in any spelling."""
    plain = _plain(text)
    return any(_mention(title).search(plain) for title in titles)


@lru_cache(maxsize=50_000)
def _identity(title: str) -> tuple[str, str | None]:
    year = YEAR.search(title)
    bare = ARTICLE.sub("", YEAR.sub("", _plain(title)))
    return "".join(WORD.findall(bare)).casefold() or title, year and year[1]


@lru_cache(maxsize=1000)
def _mention(title: str) -> re.Pattern[str]:
    whole = YEAR.sub("", _plain(title))
    main, *subtitles = SUBTITLE.split(whole)
    parts = [whole, main, *(part for part in subtitles if len(WORD.findall(ARTICLE.sub("", part))) > 1)]
    # Only Latin letters bound a word, so that inflected and unspaced scripts are searched too.
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(map(_spellings, parts))})(?![A-Za-z0-9])")


def _spellings(title: str) -> str:
    article, words = ARTICLE.search(title), WORD.findall(ARTICLE.sub("", title))
    spelled = r"[\W_]*".join(words) or re.escape(title)
    as_name = rf"(?:(?<=[\w,:] )|(?<=[\"'\u201c*]))(?=[A-Z])(?i:{spelled})|(?i:{spelled})(?= ?\(\d{{4}}\))"
    if len(words) == 1 and article:  # "Can you help?" does not name The Help.
        return rf"(?i:{article[0].strip(', ')}\W+{spelled})|{as_name}"
    return as_name if spelled.lower() in EVERYDAY else f"(?i:{spelled})"


def _plain(text: str) -> str:
    letters = (char for char in unicodedata.normalize("NFKD", text) if unicodedata.category(char) not in ("Mn", "Cf"))
    return " ".join("".join(letters).replace("&", " and ").split())
