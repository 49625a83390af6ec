-- The best run of each board that can be shipped and has no error among its findings.
select
    board,
    run_id,
    value,
    checkpoint_path,
from custom.shortlist
where is_shippable and run_id not in (select findings.run_id from findings where findings.severity = 'error')
qualify row_number() over (partition by board order by rank, run_id) = 1
