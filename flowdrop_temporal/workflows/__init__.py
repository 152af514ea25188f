"""Workflow code, with one module or package for each Temporal workflow type.

All of it must be deterministic, which `lint-imports` and the recorded histories hold. It changes no
state outside its own execution, so it runs outside the SDK's sandbox.
"""
