-- Catalog statements, a bounded load into ORC, and a query that follows the table.
CREATE DATABASE IF NOT EXISTS cinema COMMENT 'Box office' WITH ('team' = 'films');
USE cinema;
SHOW CURRENT DATABASE;
CREATE TABLE tickets (
  seat INT COMMENT '座位',
  sold TIMESTAMP(3),
  WATERMARK FOR sold AS sold - INTERVAL '1' MINUTE
) PARTITIONED BY (dt STRING) STORED AS ORC TBLPROPERTIES ('orc.compress' = 'SNAPPY', 'auto.purge' = 'true');
DESCRIBE tickets;

CREATE TEMPORARY TABLE sales (seat INT, sold TIMESTAMP(3)) WITH (
  'connector' = 'kafka', 'topic' = 'sales', 'properties.bootstrap.servers' = 'BROKERS', 'format' = 'json',
  'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'
);
SET 'table.exec.hive.fallback-mapred-writer' = 'false';
SET 'table.exec.hive.infer-source-parallelism.max' = '2';
INSERT INTO tickets SELECT seat, sold, DATE_FORMAT(sold, 'yyyy-MM-dd') AS dt FROM sales;
SHOW PARTITIONS tickets;

SELECT * FROM tickets /*+ OPTIONS(
  'streaming-source.enable' = 'true',
  'streaming-source.partition.include' = 'latest',
  'streaming-source.monitor-interval' = '20 ms'
) */ LIMIT 2;
