inputs: {key: wait.key}
outputs: {got: wait.value}
nodes: {wait: wait_for_event}
