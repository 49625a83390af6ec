-- The logged values that count, from the four tables that store them.
-- grain: logged value
-- kind: view
select series_id, seq, step, epoch, logged_at, raw_value, source_line, logged_epoch, batch, n_returns_before
from ingested.detailed_points
-- Columns go by position, since matching them by name slows the planning of every model that reads points.
-- noqa: disable=AL03,AL08
union all
select series_id, seq, step, null, logged_at, raw_value, source_line, null, null, null
from ingested.slim_points
union all
select series_id, seq, step, epoch, logged_at, raw_value, source_line, epoch, null, null
from ingested.points
union all
select series_id, seq, step, epoch, logged_at, raw_value, source_line, epoch, null, null
from ingested.triple_points
union all
select second_series_id, seq, step, epoch, logged_at, second_raw_value, source_line, epoch, null, null
from ingested.triple_points
union all
select third_series_id, seq, step, epoch, logged_at, third_raw_value, source_line, epoch, null, null
from ingested.triple_points
