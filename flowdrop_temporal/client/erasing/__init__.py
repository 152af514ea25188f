"""Erases runs and sessions from Temporal and from the blob store, and collects unused blobs.

histories   reads and deletes Temporal's executions
family      finds all that a run has started, and all that a session keeps
erasure     deletes such a family, in an order that lets an interrupted erase be repeated
runs        decides whether a run may go, and what has to stay
sessions    erases a session with its turns
store       what a blob store has to offer for this
mentions    finds the blobs that something still names
collection  `gc`
"""
