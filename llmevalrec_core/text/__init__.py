"""What can be read off a headline with no call to Claude: its meaning, its words, its topic, its names."""
