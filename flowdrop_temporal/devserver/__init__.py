"""The embedded Temporal server, for commands and tests that are given no other."""
