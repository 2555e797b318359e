"""Reaching a host: transports, booting the agent, and the typed client."""
