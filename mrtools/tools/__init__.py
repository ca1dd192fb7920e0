"""The logic of the commands that run no job of the user's."""
