"""Articles, impressions and clicks: reading them, checking them, and writing them for other tools."""
