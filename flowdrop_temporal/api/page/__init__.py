"""The page that mounts the FlowDrop editor."""
