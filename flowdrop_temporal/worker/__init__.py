"""What a worker runs besides workflow code: the activities, the blob store and the plugin."""
