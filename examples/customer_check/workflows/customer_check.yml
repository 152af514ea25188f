id: customer_check
description: Has a vendor check a new customer, and opens their account if the check is clear.
on_cancel: withdraw_check
inputs:
  customer: {type: object, required: true}
outputs:
  account: open.result
nodes:
  customer: {type: get_workflow_data, path: customer}
  order:
    type: http_request
    label: Order the check
    method: POST
    url: http://127.0.0.1:9000/checks
    allow_internal_requests: true
    fail_on_error_status: true
    maxRetries: 2
    retryBackoff: 10
    onFailure: hold    # if the vendor stays down, wait for `flowdrop-temporal retry`
  key:
    type: data_mapper
    dynamicInputs: [check]
    dynamicOutputs: {key: "'vendor:' ~ check.id"}
  verdict: {type: wait_for_event, label: Wait for the vendor, timeout: 259200}    # three days
  result: {type: data_extractor, path: $.result}
  clear: {type: if_else, matchText: clear}
  question:
    type: prompt_template
    template: "No verdict on {{ name }} in three days. Open the account?"
  escalate: {type: confirmation, label: Ask a person}
  open:
    type: temporal_activity
    label: Open the account
    name: open_account
    task_queue: accounts
edges:
  - customer.data -> order.body
  - order.json -> key.check
  - key.key -> verdict.key

  - verdict.received -> result
  - verdict.value -> result.data
  - result.data -> clear.data
  - clear.True -> open

  - verdict.timed_out -> question
  - customer.data -> question.variables
  - question.prompt -> escalate.message
  - escalate.True -> open

  - customer.data -> open.arg
