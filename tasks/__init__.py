"""Thin Prefect tasks: load by reference, call the core, store, return a reference."""

import os

# Prefect reads these as it loads.
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")
