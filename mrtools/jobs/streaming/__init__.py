"""Jobs that work line by line, as Hadoop Streaming jobs do."""
