"""A workflow whose three questions come from below: from a sub-workflow, and from a map's items."""

CHILD = "inputs: {question: sure.message}\nnodes: {sure: confirmation}"
PARENT = """
nodes:
  one: {type: "workflow:child", question: first}
  each: {type: map, workflow_id: child, items: [second, third], concurrency: 1}
edges: [one -> each]
"""
