"""What runs on a worker: the workflows, their activities and messages, and the plugin."""
