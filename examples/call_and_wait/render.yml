id: render
inputs:
  title: {to: render.payload, type: string, required: true}
outputs:
  document: render.response
nodes:
  render:
    type: call_and_wait
    url: http://127.0.0.1:9000/jobs
    expires_in: 60                   # with no answer by then, the run is cancelled
    allow_internal_requests: true    # private addresses are refused without this
  link: {type: prompt_template, template: "Ready: {{ file }}, {{ pages }} pages"}
  reply: chat_output
edges:
  - render.response -> link.variables
  - link.prompt -> reply.message
