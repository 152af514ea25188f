"""Workflow code, with one module or package for each Temporal workflow type.

All of this code must be deterministic, which `lint-imports` and the recorded histories check. It
changes no state outside its own execution, so it runs outside the SDK's sandbox.
"""
