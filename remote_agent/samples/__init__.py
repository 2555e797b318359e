"""Reading and checking sample files. Runs in the samples worker, never in the core."""
