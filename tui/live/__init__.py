"""What an open console knows of each host, kept current. It has no Textual in it."""
