"""Guards: processes that stay on the host, watch one job's samples, and pull the cord once."""
