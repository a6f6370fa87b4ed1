"""Typed settings. One model feeds the command line, the config file and the Prefect UI's run form."""
