-- Format version 1: what ingestion stores. Everything else in the file is derived from these tables.
-- Times are UTC. There are no keys, because indexes slow bulk loading tenfold; sql/checks/ holds the grain.
create schema ingested;

-- Facts about the warehouse file itself.
create table ingested.meta (
    name varchar not null, -- What is recorded, such as `format_version`.
    value varchar not null, -- Its value.
);

-- The configured numbers that the models read.
create table ingested.settings (
    name varchar not null, -- `top_checkpoints`, or a key of the `[findings]` configuration.
    value double not null, -- Its value at the last refresh.
);

-- The directories under the roots, as last seen.
create table ingested.roots (
    root varchar not null, -- A root that was ingested.
    digest varchar not null, -- Of its files, the configuration and the code. Unchanged means nothing to do.
);

-- Every version of every file that may be a log.
create table ingested.files (
    file_id bigint not null, -- One version of one file. It survives growth and moves.
    source_path varchar not null, -- Absolute path or URL.
    root varchar not null, -- The root that it was found under.
    presence varchar not null, -- `present`, `gone`, or `overwritten` by another version.
    format varchar, -- The format that it was read as.
    status varchar not null, -- `loaded`, `unrecognised`, `failed`, or `ignored` for what is clearly no log.
    reason varchar, -- Why it is not loaded, and what to do.
    size_bytes bigint not null, -- Size on disk.
    modified_at timestamp not null, -- Modification time.
    fingerprint varchar not null, -- Changes whenever the content may have.
    seal varchar not null, -- Hash of what was read, which tells growth from rewriting.
    cursor blob, -- Where its reader stopped; kept for large files only.
);

-- What each file says about each training in it.
create table ingested.tracks (
    file_id bigint not null, -- The file.
    track_key varchar not null, -- Tells apart the trainings in one file.
    run_id varchar, -- Its run; NULL if it has no points and no run to join.
    home varchar not null, -- The directory whose runs it may join.
    output_dir varchar, -- Where the log says that checkpoints go.
    identity varchar, -- A tracker's id for the run.
    first_loss double, -- Finds the same training recorded in another directory.
    description blob not null, -- All else that the file says about the training.
);

-- The runs that the tracks were grouped into.
create table ingested.runs (
    run_id varchar not null, -- The run's directory relative to its root, with `#label` if that is shared.
    run_key varchar not null, -- Never changes, even when the run moves.
    root varchar not null, -- The root that the run was found under.
    run_dir varchar not null, -- Absolute path or URL of the run's directory.
    experiment varchar not null, -- As configured, else as the tracker names it, else the parent directory.
    task varchar not null, -- As configured, else empty.
    configured_group varchar, -- The configured group of seeds.
    framework varchar not null, -- The training framework, or the log format where that is unknown.
    first_epoch integer not null, -- The number of a training's first epoch in this run's logs.
    is_missing boolean not null, -- All of the run's files have left the disk.
    outcome varchar, -- `finished` or `crashed`, where a log gives evidence.
    error varchar, -- The line that says why it crashed.
    error_path varchar, -- The file that holds that line.
    error_line bigint, -- That line's number.
    launched_at timestamp, -- When the first process started, where a log says so.
    modified_at timestamp not null, -- Latest modification time of the run's logs.
    last_grown_at timestamp, -- `modified_at`, if a refresh has seen the run gain points since its first load.
    planned_steps bigint, -- How many steps the training was set to take.
    planned_epochs double, -- How many epochs the training was set to take.
    configured_metric varchar, -- The configured primary metric.
    configured_dataset varchar, -- The configured primary dataset.
    trainer_metric varchar, -- The metric that this run's trainer selected on.
    trainer_dataset varchar, -- The dataset that it selected on.
    trainer_best_raw_value double, -- The value that it declared best, as logged.
    trainer_best_step bigint, -- The step that it declared best.
    framework_metric varchar, -- The metric that the framework selects on by default.
    signature varchar not null, -- Digest of all that the run was built from.
    settings_read blob, -- What its settings files said, for when they are gone.
);

-- The quantities that each file logs, with their names and units settled.
create table ingested.series (
    series_id integer not null, -- One logged quantity in one file. Within a run, ids follow logging order.
    curve_id integer not null, -- Shared by series of one run, split, dataset, variant, metric and grain.
    run_id varchar not null, -- The run.
    split varchar not null, -- `train`, `valid` or `test`.
    dataset varchar not null, -- The evaluation set, or empty.
    variant varchar not null, -- Empty for the training's own curves; else names a score taken outside them.
    metric varchar not null, -- The quantity's one name.
    grain varchar not null, -- `epoch` for a training record that summarises an epoch, else `step`.
    is_summary boolean not null, -- A figure for the whole run, which joins no curve.
    direction varchar, -- `min` or `max` for a quality metric, else NULL.
    raw_name varchar not null, -- The name as logged.
    multiplier double not null, -- The value is `raw_value * multiplier / divisor`.
    divisor double not null, -- See `multiplier`.
    is_unit_in_doubt boolean not null, -- Percent or fraction was inferred, and the series fits both.
    may_be_cer boolean not null, -- Called a WER by a tool that also scores characters.
    source_path varchar not null, -- The file.
    file_id bigint not null, -- Its version in `ingested.files`.
    track_key varchar not null, -- Its track.
    series_index integer not null, -- Its place in the track.
    n_read bigint not null, -- Points that the reader found.
);

-- The logged values that count, where these narrow columns hold all that was logged.
create table ingested.points (
    series_id integer not null, -- The series.
    seq integer not null using compression bitpacking, -- Position in the curve, from 1, in training order and without gaps.
    step integer using compression bitpacking, -- Optimizer updates, counted as the framework does.
    epoch integer, -- The whole epoch, numbered as the run's owner sees it.
    logged_at timestamp using compression bitpacking, -- When it was logged. A clock with no zone is taken as UTC.
    raw_value double not null, -- The value as logged. May be NaN or infinite.
    source_line integer not null using compression bitpacking, -- Line in the file, or the record's number where there are no lines.
);

-- The other values that count. They are stored apart because even an empty column slows loading by a tenth.
create table ingested.detailed_points (
    series_id integer not null, -- The series.
    seq bigint not null, -- Position in the curve, from 1, in training order and without gaps.
    step bigint, -- Optimizer updates, counted as the framework does.
    epoch integer, -- The whole epoch, numbered as the run's owner sees it.
    logged_at timestamp, -- When it was logged. A clock with no zone is taken as UTC.
    raw_value double not null, -- The value as logged. May be NaN or infinite.
    source_line bigint not null, -- Line in the file, or the record's number where there are no lines.
    n_returns_before bigint, -- Carriage returns before it in the file; NULL for none.
    logged_epoch double, -- The epoch as logged, fraction and all; NULL if `epoch` is borrowed.
    batch bigint, -- Position inside the epoch, where the log gives one. NULL can mean the epoch's end.
);

-- The logged values that do not count, and why.
create table ingested.displaced_points (
    series_id integer not null, -- The series.
    fate varchar not null, -- `superseded`, `duplicate` or `rejected`.
    attempt integer not null, -- The attempt that logged it, from 1.
    seq bigint not null, -- Position among its curve's points of that fate, from 1.
    step bigint, -- As in `ingested.detailed_points`.
    epoch integer, -- As in `ingested.detailed_points`.
    logged_at timestamp, -- As in `ingested.detailed_points`.
    raw_value double not null, -- As in `ingested.detailed_points`.
    source_line bigint not null, -- As in `ingested.detailed_points`.
    n_returns_before bigint, -- As in `ingested.detailed_points`.
    logged_epoch double, -- As in `ingested.detailed_points`.
    batch bigint, -- As in `ingested.detailed_points`.
);

-- Where each later attempt of a run starts.
create table ingested.restarts (
    run_id varchar not null, -- The run.
    attempt integer not null, -- The attempt that starts here, from 2.
    step bigint, -- The step that it starts from.
    epoch integer, -- The epoch that it starts from.
    logged_at timestamp, -- When it logged its first point.
    source_path varchar not null, -- The file that shows it.
    source_line bigint not null, -- The line of its first point.
);

-- Weights found on disk or named by a log.
create table ingested.checkpoints (
    run_id varchar not null, -- The run.
    checkpoint_path varchar not null, -- Absolute if it is on disk; else as the log names it.
    kind varchar not null, -- `snapshot` or `average`.
    step bigint, -- The step under which the log records these weights.
    epoch integer, -- With no step, the weights are those at this epoch's end.
    size_bytes bigint, -- NULL unless the weights are on disk.
    is_abandoned boolean not null, -- Saved by an attempt that was abandoned, so no live evaluation measured it.
);

-- The runs' hyper-parameters.
create table ingested.params (
    run_id varchar not null, -- The run.
    name varchar not null, -- Dotted name.
    value varchar not null, -- Text as written; JSON for lists, booleans and null.
);

-- Records that could not be used.
create table ingested.rejections (
    file_id bigint not null, -- The file.
    run_id varchar, -- Set where the run's rules rejected a value; NULL where the reader rejected a record.
    source_line bigint not null, -- The line.
    reason varchar not null, -- What is wrong, and what to do.
    excerpt varchar not null, -- The start of the record.
);

-- The refreshes that changed something.
create table ingested.ingestions (
    started_at timestamp not null, -- When the refresh started.
    duration_s double not null, -- Seconds until its points were loaded.
    n_files_parsed bigint not null, -- Logs that were read.
    n_bytes_parsed bigint not null, -- Bytes that were read from them.
    n_points_loaded bigint not null, -- Points in `metrics` for the runs that it added or changed.
    n_rejected bigint not null, -- Records that it rejected.
    n_runs_changed bigint not null, -- Runs that it added, changed or forgot.
);
