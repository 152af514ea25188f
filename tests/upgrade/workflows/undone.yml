on_cancel: hello
nodes: {sleep: {type: delay, value: 1, unit: days}}
