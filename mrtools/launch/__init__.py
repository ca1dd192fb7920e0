"""Turns a job and its options into a plan, and hands that to a runner."""
