outputs: {all: many.results}
nodes:
  one: {type: "workflow:ask", text: child}
  many: {type: map, workflow_id: ask, items: [first, second]}
