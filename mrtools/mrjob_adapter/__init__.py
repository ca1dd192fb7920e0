"""Every use of mrjob's private names, and the shim that lets it import on Python 3.12+."""
