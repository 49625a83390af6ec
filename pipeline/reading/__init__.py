"""The machinery that log formats share, from bytes to points."""
