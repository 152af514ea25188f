id: hello
inputs:
  name: {to: name.text, type: string, required: true}
outputs:
  greeting: reply.text
nodes:
  name: {type: text_processor, operation: capitalize}
  known: {type: if_else, matchText: Ada}
  welcome: {type: text_input, defaultValue: "Welcome back, Countess!"}
  greet: {type: prompt_template, template: "Hello, {{ variables }}!"}
  reply: text_output
edges:
  - name.text -> known.data       # data flows from port to port
  - name.text -> greet.variables
  - known.True -> welcome         # a gateway runs one branch and skips the other
  - known.False -> greet
  - welcome.text -> reply.text
  - greet.prompt -> reply.text
