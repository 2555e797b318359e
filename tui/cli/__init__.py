"""The commands, one module each. Textual is imported only to open the console."""
