-- Layouts that arrived whole and could not be registered. Their readings are parked with the same reason.
create table holdfast.parked_layouts (
  gateway_key integer not null,
  epoch_key integer not null,
  number integer not null,
  device_id text,
  reason text not null,
  -- UTF-8, whatever the database's encoding.
  body bytea not null,
  primary key (gateway_key, epoch_key, number)
);
