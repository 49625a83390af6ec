"""Lists the roots."""
