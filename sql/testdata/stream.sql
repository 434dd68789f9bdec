-- JSON messages into hourly Parquet, by the time that Kafka stamped on them.
SET 'execution.checkpointing.interval' = '50 ms';
SET table.local-time-zone = Asia/Shanghai;

DROP TABLE IF EXISTS meter_feed;
CREATE TABLE meter_feed (
  meterId STRING,
  kwh DOUBLE,
  read_at TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  WATERMARK FOR read_at AS read_at - INTERVAL '10' SECOND
) WITH (
  'connector' = 'kafka', 'topic' = 'meters', 'properties.bootstrap.servers' = 'BROKERS',
  'properties.group.id' = 'meters', 'scan.startup.mode' = 'earliest-offset',
  'format' = 'json', 'json.ignore-parse-errors' = 'true'
);

SET table.sql-dialect = hive;
create table if not exists readings (meterId string, kwh double)
partitioned by (dt string, hr string) stored as parquet
tblproperties (
  'partition.time-extractor.timestamp-pattern' = '$dt $hr:00:00',
  'sink.partition-commit.trigger' = 'partition-time',
  'sink.partition-commit.delay' = '1 h',
  'sink.partition-commit.policy.kind' = 'metastore,success-file',
  'auto-compaction' = 'true'
);
SET table.sql-dialect = default;

CREATE TEMPORARY VIEW live AS SELECT * FROM meter_feed WHERE meterId <> 'heartbeat';
INSERT INTO readings
SELECT meterId, kwh, DATE_FORMAT(read_at, 'yyyy-MM-dd'), DATE_FORMAT(read_at, 'HH') FROM live
