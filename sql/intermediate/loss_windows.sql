-- The windows of each run's training loss.
-- grain: run and window
-- kind: view
select
    curve_windows.*,
    loss_scales.has_scale,
from derived.curve_windows
inner join derived.loss_scales on curve_windows.run_id = loss_scales.run_id
where curve_windows.role = 'training' and not (loss_scales.has_partial_start and curve_windows.nth_window = 1)
