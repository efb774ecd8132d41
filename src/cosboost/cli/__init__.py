"""The `cosboost` command. Hydra lives only here, and each command imports what it needs when it runs."""
