"""Hadoop Streaming: the command, its submission, and both ends of a task's pipes."""
