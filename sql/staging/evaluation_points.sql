-- The validation and test points, variants included.
-- grain: logged value
-- kind: view
select
    points.*,
    curves.direction,
    curves.n_points,
    curves.has_baseline and points.seq = 1 as is_baseline, -- Measured before any training, so it cannot win.
    case
        when not isfinite(points.value) or (curves.has_baseline and points.seq = 1) then null
        when curves.direction = 'min' then points.value
        when curves.direction = 'max' then -points.value
    end as badness, -- The value, signed so that lower is better. NULL if the point cannot win.
from staged.points
inner join staged.curves on points.curve_id = curves.curve_id
where points.split != 'train' and not points.is_summary
