-- The history of the warehouse.
-- grain: refresh that changed something
-- kind: view
select * from ingested.ingestions
