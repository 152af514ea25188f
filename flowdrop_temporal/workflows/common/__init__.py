"""What the workflow types share: commands, signals, and the limits of a history."""
