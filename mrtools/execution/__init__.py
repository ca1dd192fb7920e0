"""Plans a job, and runs its steps and tasks. Nothing here depends on a particular runner or job."""
