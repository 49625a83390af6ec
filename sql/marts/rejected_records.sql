-- Records that should have been data and are not usable.
-- grain: bad record
-- kind: view
select
    files.source_path,
    rejections.source_line,
    rejections.reason,
    rejections.excerpt,
from ingested.rejections
inner join ingested.files on rejections.file_id = files.file_id
where files.presence != 'overwritten'
