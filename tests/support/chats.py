"""A workflow whose three questions come from below: from a sub-workflow, and from a map's items.

An empty item asks nothing. So it is done in a batch, and leaves a gap among the items' runs.
"""

CHILD = """
inputs: {question: given.text}
nodes:
  given: text_output
  is: {type: switch_gateway, branches: [{name: Empty, value: 0}, {name: Asked, value: default}]}
  sure: confirmation
edges: [given.length -> is.expression, given.text -> sure.message, is.Asked -> sure]
"""
PARENT = """
nodes:
  one: {type: "workflow:child", question: first}
  each: {type: map, workflow_id: child, items: ["", second, "", third], concurrency: 1}
edges: [one -> each]
"""
