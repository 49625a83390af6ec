"""What the stages pass to one another."""
