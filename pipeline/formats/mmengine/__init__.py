"""MMEngine's and MMCV's logs and work directory."""
