description: ABB B23 and B24
family: meter
checked_on_hardware: false
sources:
  - volkszaehler/mbmd
  - victronenergy/dbus-modbus-client
  - openWB/core
  - steefan85/ABB_B23_Energy_Meter
  - star.ke.st register table
  - ABB A43/A44 user manual rev. C (a related series)
notes:
  - Q_TOTAL is read as signed, although one table lists it as unsigned.
  - The CT ratio is set in the meter; values are taken to be primary-side, as other drivers take them.
not_available: max
identify: { address: 0x8960, registers: 6, text: ["B23 ", "B24 "] }
points:
  - { name: VRMS_R, table: holding, address: 23296, type: u32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 23298, type: u32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 23300, type: u32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 23308, type: u32, scale: 0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 23310, type: u32, scale: 0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 23312, type: u32, scale: 0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 23316, type: i32, scale: 0.01, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 23324, type: i32, scale: 0.01, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 23354, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 23340, type: u16, scale: 0.01, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 20480, type: u64, scale: 0.01, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: holding, address: 20484, type: u64, scale: 0.01, unit: kWh, counter: true, min: 0 }
