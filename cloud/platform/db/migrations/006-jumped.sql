create or replace function holdfast.quality_name(code integer) returns text language sql immutable parallel safe
return case code
  when 0 then 'good' when 1 then 'rounded' when 2 then 'stepped_back' when 3 then 'implausible' when 4 then 'jumped'
  when 16 then 'timeout' when 17 then 'exception' when 18 then 'not_available' when 19 then 'bad_reply'
  when 20 then 'disconnected' when 21 then 'backed_off' else 'unknown' end;
