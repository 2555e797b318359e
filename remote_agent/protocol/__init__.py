"""What crosses the wire: frames, and the frozen dataclasses that both sides use."""
