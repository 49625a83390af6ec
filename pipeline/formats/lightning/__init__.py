"""Lightning and NeMo: their CSV, tracker names and version folders."""
