"""Inference servers: finding them, their health and metrics, and the probe."""
