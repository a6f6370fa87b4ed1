"""Each benchmark times its baseline in the same run, and prints one JSON line last."""
