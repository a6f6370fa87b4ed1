"""Each job, written once, as plain steps. A flow runs them as Prefect tasks, and the Python API on threads."""
