"""The one way to Claude."""
