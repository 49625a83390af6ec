-- The guesses that could change a rank: those that a ranked value rests on, and those that superseded a better one.
-- grain: ranked curve and kind of guess
-- kind: per-run table
with standing as (
    select * from derived.scores
    union all by name
    select * from derived.training_scores
),

guessed as (
    select
        series.run_id,
        series.series_id,
        series.curve_id,
        series.file_id,
        tracks.is_guess as has_guessed_place,
        tracks.has_guessed_reading,
    from ingested.series
    inner join ingested.tracks on series.file_id = tracks.file_id and series.track_key = tracks.track_key
    where tracks.is_guess or tracks.has_guessed_reading
),

ranked_from_guesses as (
    select
        guessed.run_id,
        guessed.curve_id,
        guessed.file_id,
        if(guessed.has_guessed_place, 'file', null) as one_run_per,
        case
            when not guessed.has_guessed_place then 'the value comes from a log whose reading is a guess'
            when not guessed.has_guessed_reading then 'the value comes from a file whose place in this run is a guess'
            else 'the value comes from a log whose reading is a guess, as is its place in this run'
        end as caveat,
    from guessed
    inner join standing on guessed.curve_id = standing.curve_id
    inner join staged.live_points on guessed.series_id = live_points.series_id and standing.seq = live_points.seq
    where standing.value is not null
),

-- A curve whose every value was superseded has no standing, and any of them would have been better than none.
better as (
    select
        series.run_id,
        series.curve_id,
        series.file_id,
        series.source_path,
        lost.attempt,
        lost.raw_value * series.multiplier / series.divisor as lost_value,
        if(series.direction = 'min', 1, -1) as sign,
    from ingested.displaced_points as lost
    inner join ingested.series on lost.series_id = series.series_id
    left join standing on series.curve_id = standing.curve_id
    where
        lost.fate = 'superseded'
        and lost.is_abandoned
        and lost.step is distinct from 0
        and series.direction is not null
        and (series.split != 'train' or standing.curve_id is not null)
        and isfinite(lost_value)
        and (sign * lost_value < sign * standing.value or standing.value is null)
),

causes as (
    select
        better.*,
        better.file_id as cause_file_id,
        'launch' as one_run_per,
        'a fresh start in its log, taken for a relaunch,' as cause,
    from better
    inner join ingested.restarts on better.run_id = restarts.run_id and better.source_path = restarts.source_path
    where restarts.is_afresh and better.attempt < restarts.attempt
    union all
    select
        better.*,
        tracks.file_id as cause_file_id,
        'file' as one_run_per,
        'a file that was joined to this run by a guess' as cause,
    from better
    inner join ingested.tracks on better.run_id = tracks.run_id
    inner join ingested.files on tracks.file_id = files.file_id
    left join ingested.restarts on better.run_id = restarts.run_id and better.attempt < restarts.attempt
    -- The guess must stand between the value and what replaced it, which is then in another file.
    where
        tracks.is_guess
        and restarts.source_path is distinct from better.source_path
        and (tracks.file_id = better.file_id or coalesce(restarts.source_path = files.source_path, true))
),

found as (
    select * from ranked_from_guesses
    union all by name
    select
        run_id,
        curve_id,
        cause_file_id as file_id,
        one_run_per,
        printf('%s superseded a better value (%.6g)', cause, lost_value) as caveat,
    from causes
    qualify row_number() over (partition by curve_id, one_run_per order by sign * lost_value, cause_file_id) = 1
)

select
    found.run_id,
    found.curve_id,
    found.caveat, -- What the guess did.
    files.source_path, -- The file that it is about.
    files.root,
    found.one_run_per, -- The value that overrules it, in a `[[files]]` block for that file; NULL if none does.
from found
inner join ingested.files on found.file_id = files.file_id
