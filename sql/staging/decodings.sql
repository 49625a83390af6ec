-- What each file says about a decoding, where it agrees with the value that counts for it.
-- grain: decoding and file
-- kind: view
select
    series.run_id,
    series.curve_id,
    series.source_path,
    points.value,
    points.source_path = series.source_path as is_counted, -- Its file gave the value that counts.
    decodings.* exclude (decodings.value),
from ingested.decodings
inner join ingested.series
    on
        decodings.file_id = series.file_id
        and decodings.track_key = series.track_key
        and decodings.series_index = series.series_index
inner join staged.evaluation_points as points on series.curve_id = points.curve_id and points.seq = points.n_points
-- Toolkits round to two decimals.
where abs(decodings.value - points.value) <= 0.00501
-- Only a file's latest version speaks for it.
qualify decodings.file_id = max(decodings.file_id) over (partition by series.curve_id, series.source_path)
