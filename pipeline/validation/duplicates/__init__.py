"""Makes a value that several records hold count once."""
