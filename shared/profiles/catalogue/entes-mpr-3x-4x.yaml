description: Entes MPR-3x and MPR-4x
family: meter
checked_on_hardware: false
sources:
  - Entes MPR-3/4 register table
  - A PHP reader for the MPR-45S-V2
  - AGG Software register tables (a related series)
notes:
  - "The least certain profile: its sources disagree on currents and power, so compare with the meter's display."
  - Energy and CT handling are not confirmed, and the MPR-53 has another map.
points:
  - { name: VRMS_R, table: holding, address: 0, type: u32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 2, type: u32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 4, type: u32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 14, type: u32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 16, type: u32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 18, type: u32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 38, type: f32, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 56, type: f32, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 80, type: i32, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 24, type: u32, scale: 0.01, unit: Hz, min: 0, max: 1000 }
