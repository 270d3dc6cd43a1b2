description: Krohne IFC 300 (Optiflux)
family: flow
checked_on_hardware: false
sources:
  - Krohne IFC 300 description of the Modbus interface, R03 (excerpts)
  - Krohne UFC 400 and MFC 400 Modbus manuals, for the factory byte order
notes:
  - VOLUME_1 is the first totaliser, set to volume. It counts forward, reverse or net, as menu C3.1.1 says.
  - Needs the factory byte order, big-endian.
points:
  - { name: FLOW, table: input, address: 30002, type: f32, scale: 3600, unit: m3/h, min: -1e7, max: 1e7 }
  - { name: VELOCITY, table: input, address: 30000, type: f32, unit: m/s, min: -100, max: 100 }
  - { name: VOLUME_1, table: input, address: 30020, type: f64, unit: m3, min: -1e12, max: 1e12 }
