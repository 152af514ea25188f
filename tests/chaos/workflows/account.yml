# Two runs at a time for each customer. All customers share one rate limit.
id: account
concurrency: {key: customer, limit: 2}
inputs: {customer: begin.body, begin_url: begin.url, end_url: end.url}
nodes:
  begin: {type: http_request, method: POST}
  slow: {type: rate_limit, limit: 3, window: 1}
  end: {type: http_request, method: POST}
edges:
  - begin -> slow
  - slow -> end
