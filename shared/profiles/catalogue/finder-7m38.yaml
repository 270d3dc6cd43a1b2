description: Finder 7M.38
family: meter
checked_on_hardware: false
sources:
  - volkszaehler/mbmd
  - timlaing/modbus_local_gateway
  - ioBroker/modbus-templates
notes:
  - "Energy is left out: the sources read it from different counters, whose meaning can be set in the meter."
points:
  - { name: VRMS_R, table: input, address: 2500, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: input, address: 2502, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: input, address: 2504, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 2516, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: input, address: 2518, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: input, address: 2520, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 2536, type: f32, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: input, address: 2544, type: f32, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 2560, type: f32, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: input, address: 2498, type: f32, unit: Hz, min: 0, max: 1000 }
