"""`mapreduce` and `equijoin`: jobs made of plain functions."""
