"""The bodies of HTTP messages as values, for replies and for webhooks alike. No I/O is here."""
