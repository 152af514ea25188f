id: demo_agent
name: Refund desk
inputs: {question: desk.message, order_url: look_up.url, refund_url: refund.url}
outputs: {answer: desk.text}
nodes:
  desk: {type: agent, label: Refund desk, systemPrompt: You handle refunds.}
  look_up: {type: http_request, label: Look up order, method: POST}
  refund: {type: http_request, label: Refund, method: POST, requiresConfirmation: require}
edges:
  - look_up.tool -> desk.tool
  - refund.tool -> desk.tool
