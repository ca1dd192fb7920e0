"""Compiled algorithms on byte buffers and integer arrays. They do not depend on any job.

A kernel is a Python function that `mrtools.jit` compiles when the package is built.
"""
