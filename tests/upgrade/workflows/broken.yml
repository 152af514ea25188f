inputs: {charge: charge.url, ship: ship.url}
nodes:
  charge: {type: http_request, method: POST}
  ship: {type: http_request, method: POST, body: parcel, fail_on_error_status: true}
edges: [charge -> ship]
