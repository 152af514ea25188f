# FlowDrop's ReAct loop, with all its messages in the session's one buffer.
id: react
inputs: {say: question.content, url: look.url}
outputs: {text: answer.text}
nodes:
  question: conversation_buffer
  so_far: conversation_buffer
  reason: flowdrop_node_processor_reason
  keep_turn: conversation_buffer
  has_calls: boolean_gateway
  invoke: flowdrop_node_processor_tool_invoke
  keep_results: conversation_buffer
  look: {type: http_request, method: POST}
  answer: text_output
edges:
  - question -> so_far
  - so_far.messages -> reason.messages
  - reason.assistant_message -> keep_turn.message
  - reason.has_tool_calls -> has_calls.value
  - reason.tool_calls -> invoke.tool_calls
  - reason.text -> answer.text
  - has_calls.True -> invoke
  - has_calls.False -> answer
  - invoke.tool_messages -> keep_results.message
  - keep_results.appended_any -> so_far.loop_back
  - look.tool -> reason.tool
  - look.tool -> invoke.tool
