"""Workflows and node types in the forms that the FlowDrop editor sends and reads."""
