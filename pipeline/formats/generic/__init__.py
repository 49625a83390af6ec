"""Tables, JSON lines and checkpoints of no known framework."""
