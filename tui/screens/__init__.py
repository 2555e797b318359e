"""Screens and dialogs: they bind keys, call a host and feed widgets."""
