"""The node contract, running one job, and the built-in nodes."""
