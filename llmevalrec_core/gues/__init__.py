"""Guided Episodic Search (Ma et al., AAMAS 2026): learning the agent's prompt from real clicks.

`search` and `episode` know nothing of news. They reach it through `Problem`, which `clicks` implements.
"""
