"""Comparing two samples word by word, and two runs sample by sample."""
