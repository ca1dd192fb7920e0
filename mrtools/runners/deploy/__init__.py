"""Builds the archives that a job ships to a cluster's nodes."""
