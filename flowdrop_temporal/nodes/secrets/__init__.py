"""Fills secrets in for a job, and keeps them out of everything that leaves the worker."""
