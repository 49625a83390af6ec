"""fairseq2: its metrics files and console."""
