"""Planning, sending and verifying signals."""
