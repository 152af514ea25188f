id: demo_order
name: Order with a credit check
inputs: {reserve_url: reserve.url, check_url: check.url, ship_url: ship.url, order: check.payload}
outputs: {decision: check.response, shipment: ship.json}
nodes:
  reserve: {type: http_request, label: Reserve stock, method: POST}
  check: {type: call_and_wait, label: Credit check, expires_in: 60}
  ship: {type: http_request, label: Ship, method: POST}
edges:
  - reserve -> check
  - check.response -> ship.body
