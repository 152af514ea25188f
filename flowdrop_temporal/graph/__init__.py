"""What a workflow is: read from a file, validated, and compiled to a plan."""
