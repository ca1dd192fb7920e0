"""The definitions of a line, a word and a keyword match."""
