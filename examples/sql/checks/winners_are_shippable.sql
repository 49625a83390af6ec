-- The winner of each board still has its weights.
select
    board,
    run_id,
from custom.shortlist
where rank = 1 and not is_shippable
