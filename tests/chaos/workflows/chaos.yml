# Each round asks the remote, waits for its answer, and tells the remote which answer it got.
id: chaos
inputs: {rounds: each.items, ask_url: ask.url, use_url: use.url}
outputs: {used: each.collected_results}
nodes:
  each: foreach
  ask: call_and_wait
  use: {type: http_request, method: POST}
  nap: {type: delay, value: 1, unit: seconds}
edges:
  - each.current_item -> ask.payload
  - ask.response -> use.body
  - use.json -> each.loop_back
