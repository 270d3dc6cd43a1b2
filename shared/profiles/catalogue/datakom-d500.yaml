description: Datakom D-300, D-500, D-700
family: genset
checked_on_hardware: false
sources:
  - Datakom D-500 user manual, list of Modbus registers (excerpt)
  - victronenergy/dbus-modbus-client
notes:
  - Energy, speed, fuel level and state have one source only and are left out.
  - The word order has one source only. The other order would give values beyond the bounds.
max_gap: 0
identify: { address: 10609, codes: [0xD500, 0xD300, 0xD545, 0xD700] }
points:
  - { name: VRMS_R, table: holding, address: 10246, type: u32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e5 }
  - { name: VRMS_S, table: holding, address: 10248, type: u32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e5 }
  - { name: VRMS_T, table: holding, address: 10250, type: u32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e5 }
  - { name: IRMS_R, table: holding, address: 10270, type: u32, order: CDAB, scale: 0.1, unit: A, min: 0, max: 6500 }
  - { name: IRMS_S, table: holding, address: 10272, type: u32, order: CDAB, scale: 0.1, unit: A, min: 0, max: 6500 }
  - { name: IRMS_T, table: holding, address: 10274, type: u32, order: CDAB, scale: 0.1, unit: A, min: 0, max: 6500 }
  - { name: P_TOTAL, table: holding, address: 10294, type: i32, order: CDAB, scale: 100, unit: W, min: -6.5e6, max: 6.5e6 }
  - { name: FREQ, table: holding, address: 10339, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: OIL_PRESSURE, table: holding, address: 10361, type: u16, scale: 0.1, unit: bar }
  - { name: V_BATTERY, table: holding, address: 10341, type: u16, scale: 0.01, unit: V }
