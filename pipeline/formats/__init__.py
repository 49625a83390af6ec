"""One module per log format. Each lists what it reads in `FORMATS`, and is found by being here."""
