"""Running day by day: daily dumps, what one night leaves to the next, and the verdict over all of them."""
