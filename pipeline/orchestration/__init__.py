"""The refresh as Dagster assets, checks, a job, a sensor and a schedule."""
