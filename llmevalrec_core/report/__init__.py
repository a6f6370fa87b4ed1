"""Results for people: words, charts, pages and files."""
