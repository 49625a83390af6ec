-- The settings, as one value that a rule can look them up in by name.
-- grain: warehouse
-- kind: view
select
    map(list(name), list(value)) as setting, -- Each setting's value by its name.
from ingested.settings
