"""The runner that launches a job on Amazon EMR."""
