"""The folder of workflow files that the API serves and writes."""
