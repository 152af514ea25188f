"""The client of the MCP servers that the operator lists. It needs the extra `agents`."""
