"""The `flowdrop-temporal` command."""
