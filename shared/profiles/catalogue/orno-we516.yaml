description: Orno OR-WE-516, OR-WE-517, B+G e-tech DRT428M
family: meter
checked_on_hardware: false
sources:
  - B+G e-tech DRT428M manual and register list
  - volkszaehler/mbmd
  - OpenEMS/openems
points:
  - { name: VRMS_R, table: holding, address: 0x0E, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 0x10, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 0x12, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 0x16, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 0x18, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 0x1A, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 0x1C, type: f32, scale: 1000, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 0x24, type: f32, scale: 1000, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 0x34, type: f32, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 0x14, type: f32, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 0x108, type: f32, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: holding, address: 0x110, type: f32, unit: kWh, counter: true, min: 0 }
