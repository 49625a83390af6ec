-- Series and rejected records come from a file that is on record.
-- guards: main.source_files
-- kind: check
select file_id from ingested.series
union all
select file_id from ingested.rejections
except
select file_id from ingested.files
