"""Readers: what they like, how much they click, and what they remember."""
