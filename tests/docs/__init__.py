"""Keeps the documentation true. It finds the pages itself: see `pages.PAGES`.

Run, on a real Temporal server: every `console` block, with the files that its page shows (the
conventions are in `reader`); the README's demo, workflow and program; and the API and the worker
of docker-compose.yml.

Only checked: other `sh` blocks, in which our commands must parse; other `python` blocks, which must
compile and import names that exist; other workflows in `yaml` blocks, which must be valid; and
relative links, with their anchors. Links to other sites are not followed.
"""
