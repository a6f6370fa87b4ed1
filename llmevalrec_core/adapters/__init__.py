"""Ways to reach what users bring: their Python objects, and their HTTP endpoints."""
