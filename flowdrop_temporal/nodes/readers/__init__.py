"""Reads CSV, HTML and Markdown within limits, for the built-in nodes."""
