# Instance settings for `dagster dev` in this directory. `epochal ui` uses them too, with the
# history moved to lie beside its warehouse.
telemetry:
  enabled: false

nux:
  enabled: false

storage:
  sqlite:
    base_dir: &history warehouse/experiments-dagster

local_artifact_storage:
  module: dagster._core.storage.root
  class: LocalArtifactStorage
  config:
    base_dir: *history

# A refresh prints nothing that its events do not hold.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

python_logs:
  python_log_level: INFO

concurrency:
  runs:
    max_concurrent_runs: 1

# Otherwise a run waits up to 5 s in the queue.
run_queue:
  dequeue_interval_seconds: 1

# A run that hangs would otherwise keep the one slot for ever.
run_monitoring:
  enabled: true
  max_runtime_seconds: 86400

retention:
  sensor:
    purge_after_days: 7
  schedule:
    purge_after_days: 30
