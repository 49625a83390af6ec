"""WeNet: its console, sidecars, scores and experiment directory."""
