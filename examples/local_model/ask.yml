id: ask
nodes:
  question: chat_input
  model: {type: flowdrop_ai_provider_chat, temperature: 0, maxTokens: 200}
  reply: chat_output
edges:
  - question.message -> model.message
  - model.response -> reply.message
