"""Starting, reading and signalling runs, and answering their interrupts."""
