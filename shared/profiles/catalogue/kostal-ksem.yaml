description: Kostal Smart Energy Meter, TQ and B-control EM300
family: meter
checked_on_hardware: false
sources:
  - openWB/core
  - OpenEMS/openems
notes:
  - The meter gives power as two positive values, P_IMPORT and P_EXPORT.
points:
  - { name: VRMS_R, table: holding, address: 62, type: u32, scale: 0.001, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 102, type: u32, scale: 0.001, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 142, type: u32, scale: 0.001, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 60, type: u32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 100, type: u32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 140, type: u32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: P_IMPORT, table: holding, address: 0, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: P_EXPORT, table: holding, address: 2, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: FREQ, table: holding, address: 26, type: u32, scale: 0.001, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 512, type: u64, scale: 0.0001, unit: kWh, counter: true }
  - { name: E_EXPORT, table: holding, address: 516, type: u64, scale: 0.0001, unit: kWh, counter: true }
