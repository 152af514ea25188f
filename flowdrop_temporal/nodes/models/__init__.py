"""One call of a language model, made with Pydantic AI's model classes.

`question` has what goes in and comes out, and `connections` finds the model for a node's name.
The other modules import Pydantic AI, which takes seconds, so they are loaded on the first call.
"""
