# Two people must approve before the remote is told to pay.
id: refund
inputs: {order: pay.body, url: pay.url}
outputs: {decisions: sign_off.decisions}
nodes:
  sign_off: {type: approval, approvers: ["group:finance"], required: 2, remind_every: 5}
  pay: {type: http_request, method: POST}
  explain: text_input
edges:
  - sign_off -> pay
  - sign_off.rejected -> explain
