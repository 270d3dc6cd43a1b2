description: Inepro PRO380, Wago 879-30xx
family: meter
checked_on_hardware: false
sources:
  - volkszaehler/mbmd
  - nymea/nymea-plugins-modbus
  - OpenEMS/openems
notes:
  - "For meters without transformers: the sources differ on whether the CT models apply their ratio."
points:
  - { name: VRMS_R, table: holding, address: 0x5002, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 0x5004, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 0x5006, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 0x500C, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 0x500E, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 0x5010, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 0x5012, type: f32, scale: 1000, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 0x501A, type: f32, scale: 1000, unit: var, min: -1e10, max: 1e10 }
  - { name: FREQ, table: holding, address: 0x5008, type: f32, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 0x600C, type: f32, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: holding, address: 0x6018, type: f32, unit: kWh, counter: true, min: 0 }
