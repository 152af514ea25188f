"""What passes between the engine and a node: a task goes out, and an outcome comes back."""
