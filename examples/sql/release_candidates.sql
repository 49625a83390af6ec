-- The best run of each board that can be shipped and has no error among its findings.
select
    shortlist.board,
    shortlist.run_id,
    shortlist.value,
    shortlist.checkpoint_path,
from custom.shortlist
anti join findings on shortlist.run_id = findings.run_id and findings.severity = 'error'
where shortlist.is_shippable
qualify row_number() over (partition by shortlist.board order by shortlist.rank, shortlist.run_id) = 1
