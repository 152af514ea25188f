nodes: {say: {type: chat_output, message: Hello}}
