-- The logged values that count, from the three tables that store them.
-- grain: logged value
-- kind: view
select * exclude (n_returns_before) from ingested.detailed_points
union all by name
select *, epoch as logged_epoch from ingested.points
union all by name
select * from ingested.slim_points
