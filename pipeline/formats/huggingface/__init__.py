"""The Hugging Face Trainer: its states, console and output directory."""
