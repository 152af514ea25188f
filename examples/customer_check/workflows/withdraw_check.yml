id: withdraw_check
description: Withdraws the vendor's check, if the cancelled run came as far as to order one.
nodes:
  check: {type: get_workflow_data, path: results.order.json}
  ordered: boolean_gateway
  withdraw:
    type: http_request
    method: POST
    url: http://127.0.0.1:9000/withdrawals
    allow_internal_requests: true
    fail_on_error_status: true
    maxRetries: 10
    retryBackoff: 5
    onFailure: hold
edges:
  - check.exists -> ordered.value
  - ordered.True -> withdraw
  - check.data -> withdraw.body
