-- A stream enriched from a Hive table.
CREATE DATABASE fleet;
CREATE TABLE fleet.buses (plate STRING, seats INT) STORED AS PARQUET;
INSERT INTO fleet.buses VALUES ('b1', 40), ('b2', 18);

CREATE TEMPORARY TABLE stops (bus STRING, stop STRING, arrived AS PROCTIME()) WITH (
  'connector' = 'kafka', 'topic' = 'stops', 'properties.bootstrap.servers' = 'BROKERS', 'format' = 'csv',
  'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'
);
CREATE TEMPORARY VIEW named AS SELECT * FROM stops WHERE stop <> '';

SELECT stop, seats FROM named JOIN fleet.buses ON plate = bus;
SELECT s.bus, b.seats FROM named s
LEFT JOIN fleet.buses /*+ OPTIONS('lookup.join.cache.ttl' = '5 min') */ FOR SYSTEM_TIME AS OF s.arrived b ON b.plate = s.bus;
