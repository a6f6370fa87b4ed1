"""What readers are shown, and what they do with it."""
