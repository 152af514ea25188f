"""Sessions as the editor's playground reads them (PLAY)."""
