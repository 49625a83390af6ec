"""A module for each simple format, a folder for each larger one. Each lists what it reads in `FORMATS`."""
