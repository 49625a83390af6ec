-- Values from the part of a training that was abandoned and done again.
-- grain: value replaced by a later attempt
-- kind: view
select * from staged.superseded_points
