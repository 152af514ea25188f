inputs: {url: call.url}
outputs: {got: call.response}
nodes: {call: call_and_wait}
