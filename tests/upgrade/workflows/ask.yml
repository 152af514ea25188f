inputs: {text: say.message}
nodes: {ask: confirmation, say: chat_output}
edges: [ask.True -> say]
