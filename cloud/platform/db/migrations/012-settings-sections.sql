-- What a gateway's last hello said that it can do, and what it last said of each section of its settings.
alter table holdfast.gateways
  add column capabilities jsonb not null default '[]',
  add column section_answers jsonb not null default 'null';
