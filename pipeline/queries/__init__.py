"""What commands and pages read from a published warehouse."""
