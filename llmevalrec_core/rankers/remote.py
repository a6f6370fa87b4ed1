"""A ranker behind HTTP."""

from contextlib import suppress
from typing import Any

import polars as pl

from llmevalrec_core.adapters.endpoints import ATTEMPTS, Endpoint
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import article_ids
from llmevalrec_core.errors import RankerError
from llmevalrec_core.settings.rankers import RankerSpec

ISO = "%Y-%m-%dT%H:%M:%S%:z"


class RemoteRanker:
    def __init__(self, spec: RankerSpec) -> None:
        # An attempt that hangs leaves time for another.
        self._endpoint = Endpoint(spec.name, spec.source, spec.ranker_timeout / 2.5)
        self.version = None
        with suppress(RankerError):
            self.version = self._reply({"impressions": [], "articles": []}, attempts=1).get("version")

    def score(self, slates: Slates) -> Any:
        reply = self._reply(_request(slates), ATTEMPTS)
        if self.version is not None and reply.get("version", self.version) != self.version:
            raise RankerError("The endpoint's version changed during the run.")
        return reply["scores"]

    def _reply(self, request: dict[str, Any], attempts: int) -> dict[str, Any]:
        reply = self._endpoint.post(request, attempts)
        if not isinstance(reply, dict) or "scores" not in reply:
            raise RankerError("The endpoint's reply is not a JSON object with `scores`.")
        return reply


def _request(slates: Slates) -> dict[str, Any]:
    time, published = (pl.col(name).dt.to_string(ISO) for name in ("time", "published"))
    impressions = slates.log.select("impression_id", "user_id", time, "history", "candidates")
    articles = slates.catalogue.articles[slates.catalogue.rows(article_ids(slates.log))]
    texts = articles.select("article_id", "title", "abstract", "category", "subcategory", published)
    return {"impressions": impressions.to_dicts(), "articles": texts.to_dicts()}
