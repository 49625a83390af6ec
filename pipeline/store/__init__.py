"""The only code that opens the warehouse."""
