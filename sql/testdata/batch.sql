-- One Hive table filtered into an external ORC table, with an INT for its STRING key.
SET 'execution.runtime-mode' = 'batch';
CREATE DATABASE IF NOT EXISTS zoo;
CREATE TABLE zoo.animals (tag STRING, species STRING, legs INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t';
INSERT INTO zoo.animals VALUES ('a', '熊猫', 4), ('b', 'emu', 2), ('c', 'boa', 0), ('d', NULL, 8);

CREATE EXTERNAL TABLE walkers (tag STRING, species STRING) PARTITIONED BY (legs STRING) STORED AS ORC
TBLPROPERTIES (
  'partition.time-extractor.timestamp-pattern' = '$legs',
  'sink.partition-commit.trigger' = 'partition-time',
  'sink.partition-commit.policy.kind' = 'metastore'
);
INSERT INTO walkers SELECT * FROM zoo.animals WHERE legs > 0;
SELECT * FROM walkers;
SHOW PARTITIONS walkers;
