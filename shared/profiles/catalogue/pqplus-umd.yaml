description: PQ Plus UMD 96 and related analysers
family: meter
checked_on_hardware: false
sources:
  - PQ Plus Modbus protocol for UMD devices
  - OpenEMS/openems
notes:
  - The CT ratio is set in the meter; values are taken to be primary-side, as other drivers take them.
points:
  - { name: VRMS_R, table: input, address: 0x1100, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: input, address: 0x1102, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: input, address: 0x1104, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 0x1200, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: input, address: 0x1202, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: input, address: 0x1204, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 0x1314, type: f32, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: input, address: 0x1316, type: f32, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 0x1300, type: f32, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: input, address: 0x1004, type: f32, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: input, address: 19068, type: f32, scale: 0.001, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: input, address: 19076, type: f32, scale: 0.001, unit: kWh, counter: true, min: 0 }
