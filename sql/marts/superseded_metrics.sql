-- Values that do not count: those of an abandoned attempt, and those that lost their position to another value.
-- grain: value that lost its place
-- kind: view
select * exclude (curve_id) from staged.superseded_points
