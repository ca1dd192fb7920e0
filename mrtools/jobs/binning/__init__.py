"""Binning records by keyword."""
