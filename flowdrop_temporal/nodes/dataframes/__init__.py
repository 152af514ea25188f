"""Tables for the dataframe nodes: how they are read and written, and what their cells mean."""
