-- Decoded error rates, with the toolkit's own counts and an interval. Several files about one decoding give one row.
-- grain: run, dataset, variant and metric
-- kind: view
select * exclude (curve_id, decoding_id) from derived.decodings
