"""Entry points: one Prefect flow a file, and the command line that calls them."""

import tasks  # noqa: F401  (turns Prefect's usage reports off before it loads)
