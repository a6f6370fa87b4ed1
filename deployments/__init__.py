"""The Prefect deployments: `flows.toml` lists them, and `llmevalrec deploy` registers them."""
