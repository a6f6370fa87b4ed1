"""Entry points: one Prefect flow a file, and the command line that calls them."""

import atexit
import gc

import tasks  # noqa: F401  (turns Prefect's usage reports off before it loads)

# Imports make objects that all stay. Searching them for cycles, then and at exit, is a third of a short command.
# Calls in flight would likewise grow old and set off full collections, a tenth of a run's time.
gc.set_threshold(50_000)
atexit.register(gc.freeze)
