"""GPU telemetry, read in a worker so that a hung driver cannot stall the core."""
