"""What passes between the engine and a node: a task goes out, and an outcome comes back.

All of these messages are stored in histories, under the rules of `core.stored`.
"""
