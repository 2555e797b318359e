"""Textual widgets: given data, they draw it and post messages. They do no I/O."""
