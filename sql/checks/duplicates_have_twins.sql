-- Every duplicate has a twin in `metrics` or `superseded_metrics` that is equal to it, up to rounding.
-- guards: main.metrics
-- kind: per-run check
with duplicates as (
    select
        series.run_id,
        series.curve_id,
        series.source_path,
        points.source_line,
        points.twin_seq,
        points.raw_value * series.multiplier / series.divisor as value,
    from ingested.displaced_points as points
    inner join ingested.series on points.series_id = series.series_id
    -- A run that an earlier release stored has no twins until it is validated again.
    where points.fate = 'duplicate' and points.twin_seq is not null
),

shown as (
    select curve_id, seq as twin_seq, value from staged.points
    where curve_id in (select duplicates.curve_id from duplicates)
    union all
    select curve_id, -seq as twin_seq, value from staged.superseded_points
    where curve_id in (select duplicates.curve_id from duplicates)
)

select
    duplicates.run_id,
    duplicates.source_path,
    duplicates.source_line,
    duplicates.value,
    shown.value as twin_value,
from duplicates
left join shown on duplicates.curve_id = shown.curve_id and duplicates.twin_seq = shown.twin_seq
where (
    duplicates.value = shown.value
    or (
        isfinite(duplicates.value - shown.value)
        -- The coarsest rounding that validation allows: to three digits, or to three decimals.
        and abs(duplicates.value - shown.value) <= 0.0052 * greatest(abs(duplicates.value), abs(shown.value), 0.1)
    )
) is not true
