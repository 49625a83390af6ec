"""What speech toolkits write when they score a decoding, and what benchmark harnesses write."""
