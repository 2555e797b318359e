"""The simulated run."""
