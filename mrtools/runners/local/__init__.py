"""The runners that execute tasks on this machine."""
