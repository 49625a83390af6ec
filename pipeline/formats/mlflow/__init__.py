"""MLflow's file and SQLite stores."""
