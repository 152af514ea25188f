"""Run FlowDrop workflows on Temporal."""
