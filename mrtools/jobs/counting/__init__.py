"""Word counts, in bounded memory."""
