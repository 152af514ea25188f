inputs: {url: post.url}
outputs: {status: post.status_code}
nodes:
  post: {type: http_request, method: POST, fail_on_error_status: true, onFailure: hold}
