"""Sessions and memory, as activities and clients reach them. Temporal is their only store."""
