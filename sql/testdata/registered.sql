-- A CSV topic, in the keys of Flink 1.10, kept in the catalog for other processes.
CREATE DATABASE IF NOT EXISTS depot;
USE depot;
CREATE TABLE scans (parcel STRING, scanTime STRING, belt INT) WITH (
  'connector.type' = 'kafka',
  'connector.version' = '0.11',
  'connector.topic' = 'scans',
  'connector.properties.bootstrap.servers' = 'BROKERS',
  'connector.startup-mode' = 'earliest-offset',
  'format.type' = 'csv',
  'format.field-delimiter' = '|',
  'update-mode' = 'append'
);
