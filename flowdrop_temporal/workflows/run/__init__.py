"""`FlowDropRun`: one FlowDrop run is one Temporal workflow. Begin with `workflow`."""
