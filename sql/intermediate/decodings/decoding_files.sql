-- What each file says about a decoding, where it agrees with the value that counts for it.
-- grain: decoding and file
-- kind: view
with counted as (
    select
        series.curve_id,
        arg_max(series.source_path, series_totals.last_seq) as source_path,
    from ingested.series
    inner join staged.series_totals on series.series_id = series_totals.series_id
    group by series.curve_id
)

select
    series.run_id,
    series.curve_id,
    series.source_path,
    totals.last_value as value,
    counted.source_path = series.source_path as is_counted, -- Its file gave the value that counts.
    decodings.* exclude (decodings.value),
from ingested.decodings
inner join ingested.series
    on
        decodings.file_id = series.file_id
        and decodings.track_key = series.track_key
        and decodings.series_index = series.series_index
inner join derived.evaluation_totals as totals on series.curve_id = totals.curve_id
inner join counted on series.curve_id = counted.curve_id
-- Toolkits round to two decimals.
where abs(decodings.value - totals.last_value) <= 0.00501
-- Only a file's latest version speaks for it.
qualify decodings.file_id = max(decodings.file_id) over (partition by series.curve_id, series.source_path)
