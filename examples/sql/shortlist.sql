-- The three leading runs of each board that checkpoints are selected on, with the weights to ship.
select
    leaderboard.board,
    leaderboard.rank,
    leaderboard.run_id,
    leaderboard.value,
    best_checkpoints.checkpoint_path,
    best_checkpoints.checkpoint_status = 'on_disk' as is_shippable, -- Its weights are still there.
from leaderboard
inner join best_checkpoints on leaderboard.run_id = best_checkpoints.run_id and best_checkpoints.is_selected
where leaderboard.is_primary and leaderboard.rank <= 3
