-- Saved weights that are on disk or that a log names.
-- grain: checkpoint
-- kind: view
select * from staged.checkpoints
