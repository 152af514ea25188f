id: agent
inputs: {say: helper.message, url: look.url}
outputs: {text: helper.text}
nodes:
  helper: agent
  look: {type: http_request, method: POST}
edges: [look.tool -> helper.tool]
