"""Reads dialogues, as SDKs log them or as CRSArena-Eval has them, and people's ratings of them."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import polars as pl
from pydantic import AliasChoices, BeforeValidator, Field, ValidationError, field_validator, model_validator

from llmevalrec_core.data.columns import WHOLE, Column
from llmevalrec_core.data.files import File, read_files
from llmevalrec_core.data.reader import Table, read_table
from llmevalrec_core.data.rows import ORIGIN, decoded, reject
from llmevalrec_core.dialogue.dialogues import Dialogue, Record, Role, Turn
from llmevalrec_core.dialogue.judge import SCORES
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

UNSEEN = re.compile(r"^(system|developer|observation|ipython)$|tool|function|think|thought|reasoning|_call")
"""The roles, and the types of parts, that the person never saw."""
REASONING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(</\1>\s*|\Z)|\A.*?</think>\s*", re.DOTALL)
PROMPT = re.compile(r"^You |\n|\w \w.*[.!?]( |$)|.{101}")
"""Anthropic's requests have the system prompt under `system`, where we have the system's name."""
SPEAKERS: dict[str, Role] = {
    **dict.fromkeys(["user", "human", "seeker"], "user"),
    **dict.fromkeys(["assistant", "asst", "recommender", "agent", "bot", "model", "gpt", "ai"], "assistant"),
}
ARENA_RATINGS = {
    "dialogue_overall": "overall",
    "understanding": "coherence",
    "preference_elicitation": "proactiveness",
    "task_completion": "effectiveness",
    "explanation": "explainability",
}
"""The aspects of CRSArena-Eval that mean what one of our scores does."""

Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str | int) else names)]


class _Part(Record, extra="allow"):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None

    @property
    def is_seen(self) -> bool:
        """Gemini and Bedrock give a part no type, and name its content instead."""
        kinds = [self.type, *(name for name, value in (self.model_extra or {}).items() if value and not self.text)]
        return not (any(UNSEEN.search(kind.lower()) for kind in kinds) or getattr(self, "thought", None))


class _Message(Record):
    role: str = Field(validation_alias=AliasChoices("role", "from", "type"))
    content: str | list[_Part] | None = Field(validation_alias=AliasChoices("content", "utterance", "value", "parts"))
    refusal: str | None = None
    tool_calls: Any = None
    function_call: Any = None
    recommendations: Names | None = None

    @model_validator(mode="before")
    @classmethod
    def _some_need_no_content(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        is_unseen = UNSEEN.search(str(given.get("role", given.get("type"))))
        needs_none = is_unseen or given.keys() & {"tool_calls", "function_call", "refusal"}
        return {"parts": None} | given if needs_none else given

    @field_validator("role")
    @classmethod
    def _is_known(cls, role: str) -> str:
        if (plain := role.strip().lower()) not in SPEAKERS and not UNSEEN.search(plain):
            raise ValueError(f"{role!r} is neither user nor assistant")
        return plain

    @property
    def parts(self) -> list[_Part]:
        return self.content if isinstance(self.content, list) else [_Part(text=self.content)]

    @property
    def text(self) -> str:
        seen = [part.text or part.refusal for part in self.parts if part.is_seen]
        text = unicodedata.normalize("NFC", "\n".join(filter(None, [*seen, self.refusal])))
        return text if SPEAKERS.get(self.role) == "user" else REASONING.sub("", text)


class _Chat(Record):
    messages: list[_Message] = Field(
        validation_alias=AliasChoices("messages", "dialogue", "conversation", "conversations", "contents")
    )
    id: str | None = Field(default=None, validation_alias=AliasChoices("id", "dialogue_id"))
    system: str = Field(default="system", min_length=1, max_length=100)
    user: str | None = Field(default=None, validation_alias=AliasChoices("user", "user_id"))
    earlier: int = Field(default=0, ge=0)
    targets: Names | None = Field(default=None, validation_alias=AliasChoices("targets", "target"))
    ratings: dict[str, float | None] | None = None
    persuasiveness: float | None = None

    @field_validator("system", mode="before")
    @classmethod
    def _is_no_prompt(cls, given: Any) -> Any:
        return "system" if given is None or isinstance(given, list) or PROMPT.search(str(given)) else given

    @field_validator("id", "user")
    @classmethod
    def _as_in_tables(cls, name: str | None) -> str | None:
        return name and re.sub(WHOLE, r"\1", name.strip())

    @field_validator("ratings")
    @classmethod
    def _are_of_our_scores(cls, ratings: dict[str, float | None] | None) -> dict[str, float | None] | None:
        if unknown := [name for name in ratings or {} if name not in SCORES]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(SCORES)}")
        return ratings

    def dialogue(self, number: int) -> Dialogue:
        name = self.id or str(number)
        return Dialogue(
            id=name,
            system=unicodedata.normalize("NFC", self.system.strip()),
            user=self.user or name,
            messages=list(_turns(self.messages)),
            earlier=len(list(_turns(self.messages[: self.earlier]))),
            targets=self.targets or [],
            ratings={score: rating for score, rating in (self.ratings or {}).items() if rating is not None},
            persuasiveness=self.persuasiveness,
        )


class _Arena(Record):
    conv_id: str = Field(pattern=r".+_.+")
    """SYSTEM_USER"""
    dialogue: list[_Message]
    dial_level_aggregated: dict[str, float | None] = Field(default_factory=dict)

    def chat(self) -> _Chat:
        system, _, user = self.conv_id.rpartition("_")
        ratings = {ours: self.dial_level_aggregated.get(theirs) for theirs, ours in ARENA_RATINGS.items()}
        return _Chat(messages=self.dialogue, id=self.conv_id, system=system, user=user, ratings=ratings)


def read_dialogues(path: str) -> list[Dialogue]:
    dialogues, spellings = dict[tuple[str, str], Dialogue](), dict[str, str]()
    for number, (where, entry) in enumerate(read_entries(path), 1):
        with checking(where):
            is_arena = isinstance(entry, dict) and {"conv_id", "dialogue"} <= entry.keys()
            chat = _Arena.model_validate(entry).chat() if is_arena else _Chat.model_validate(entry)
            dialogue = chat.dialogue(number)
        plain = unicodedata.normalize("NFKC", dialogue.system).casefold().rstrip(".")
        if (known := spellings.setdefault(plain, dialogue.system)) != dialogue.system:
            raise InputError(f"{where}: is the system {dialogue.system!r} the same as {known!r}? Spell each one way.")
        if dialogues.setdefault((dialogue.system, dialogue.id), dialogue) is not dialogue:
            raise InputError(f"{where}: {dialogue.system} already has a dialogue with the id {dialogue.id!r}.")
    if not dialogues:
        raise InputError(f"{path}: there is no dialogue in it.")
    return list(dialogues.values())


def with_ratings(dialogues: list[Dialogue], path: str) -> list[Dialogue]:
    """A row is one person's ratings of one dialogue. Several rows for a dialogue are averaged."""
    table = Table({"id": Column.ids}, {"system": Column.text, **dict.fromkeys(SCORES, Column.numbers)})
    rows = read_table(path, Layout(), table)
    scores, keys = ([name for name in names if name in rows] for names in (SCORES, ["id", "system"]))
    if rows.is_empty() or not scores:
        raise InputError(f"{path}: no rating is in it. It needs a column `id`, and one called `overall` or a factor.")
    reject(rows, pl.any_horizontal(pl.col(scores).is_infinite()), "a rating is infinite")
    known = pl.DataFrame([(own.id, own.system) for own in dialogues], ["id", "system"], orient="row")
    rows = rows.join(known.with_row_index("place"), on=keys, how="left", maintain_order="left")
    cause = "no dialogue has the id {id!r}" + " and system {system!r}" * ("system" in keys)
    reject(rows, pl.col("place").is_null(), cause)
    reject(rows, pl.struct(ORIGIN).is_duplicated(), "several systems have a dialogue {id!r}. Add a column `system`")
    rated, means = list(dialogues), rows.group_by("place").agg(pl.mean(*scores))
    for place, ratings in means.rows_by_key("place", named=True, unique=True).items():
        given = {name: rating for name, rating in ratings.items() if rating is not None}
        rated[place] = rated[place].model_copy(update={"ratings": rated[place].ratings | given})
    return rated


def read_entries(path: str) -> Iterator[tuple[str, Any]]:
    """Each line of JSON Lines, or each entry of a JSON array, after where it stands."""
    for file in read_files(path):
        text = file.utf8
        if text.lstrip().startswith(b"["):
            yield from ((f"{file.name}, entry {n}", entry) for n, entry in enumerate(decoded(file), 1))
        else:
            for row, line in enumerate(text.splitlines(), 1):
                if line.strip() and not line.startswith(b"```"):
                    yield f"{file.name}, row {row}", decoded(File(file.name, line), row)


@contextmanager
def checking(where: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{where}: {first_problem(error)}.") from error


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    cause = "should be a JSON object" if problem["type"] == "model_type" else problem["msg"]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), cause.removeprefix("Value error, ")]))


def _turns(messages: list[_Message]) -> Iterator[Turn]:
    """What the person saw. An empty reply is a turn, unless it stands for a tool's call or result, or for reasoning."""
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        calls = message.tool_calls or message.function_call or (following and following.role in ("tool", "function"))
        is_inward = calls or not all(part.is_seen for part in message.parts)
        if message.role in SPEAKERS and (message.text.strip() or message.recommendations or not is_inward):
            yield Turn(role=SPEAKERS[message.role], content=message.text, recommendations=message.recommendations)
