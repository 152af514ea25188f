"""The `@node` decorator, the built-in nodes, and the code that runs one job."""
