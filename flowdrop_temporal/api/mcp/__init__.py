"""Offers the served workflows as MCP tools. Only `server` needs the extra `agents`."""
