# The Prefect server, the worker and Dask all run from this image, so their versions agree.
FROM python:3.14-slim

ENV PREFECT_SERVER_ANALYTICS_ENABLED=false DO_NOT_TRACK=1 PYTHONUNBUFFERED=1

WORKDIR /source
COPY requirements.lock pyproject.toml README.md LICENSE ./
COPY deployments deployments
COPY flows flows
COPY llmevalrec_core llmevalrec_core
COPY tasks tasks
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode --constraints requirements.lock ".[dask]" \
    && useradd --create-home llmevalrec

USER llmevalrec
WORKDIR /home/llmevalrec
# The server unpacks its UI here, since it cannot write where it is installed.
ENV PREFECT_UI_STATIC_DIRECTORY=/home/llmevalrec/ui
# Fetched now, so that no night depends on the model hub.
RUN python -c "import polars, tempfile; \
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER; \
from llmevalrec_core.store import open_store; \
from llmevalrec_core.text.embeddings import embed; \
embed(polars.Series(['news']), DEFAULT_EMBEDDER, open_store(tempfile.mkdtemp()))"

CMD ["prefect", "worker", "start", "--pool", "llmevalrec", "--type", "process"]
