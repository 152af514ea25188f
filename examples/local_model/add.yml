id: add
nodes:
  question: chat_input
  helper:
    type: agent
    systemPrompt: Use the calculator for sums.
    maxTokens: 200
    max_steps: 4
    history:  # so small a model calls a tool only after it has seen that done
      - {role: user, content: Add 2 and 3.}
      - role: assistant
        tool_calls: [{name: calculator, args: {values: [2, 3]}, tool_call_id: example}]
      - {role: tool, tool_call_id: example, content: "5"}
      - {role: assistant, content: The sum is 5.}
  calculator: {type: calculator, operation: add, precision: 2}
  reply: chat_output
edges:
  - question.message -> helper.message
  - calculator.tool -> helper.tool
  - helper.text -> reply.message
