# The first release drops the items after the one that the gateway passes over.
inputs: {url: post.url}
outputs: {posted: each.collected_results}
nodes:
  ask: confirmation
  each: {type: foreach, items: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]}
  skip: {type: if_else, matchText: "19"}
  post: {type: http_request, method: POST}
edges:
  - ask.True -> each
  - each.current_item -> skip.data
  - each.current_item -> post.body
  - skip.False -> post
  - post.status_code -> each.loop_back
