"""fairseq2: its metrics files, its console and what it gives trackers."""
