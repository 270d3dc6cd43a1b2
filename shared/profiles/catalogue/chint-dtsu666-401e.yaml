description: Chint DTSU666 with energy at 0x401E
family: meter
checked_on_hardware: false
sources:
  - Chint DTSU666 manual (2016)
  - elfabriceu/DTSU666-Modbus
  - openWB/core
notes:
  - "Values are secondary-side: give the device a ct_ratio, which is 1 for a meter without transformers."
  - "The DTSU666 comes with one of two energy maps: try the other profile if energy is missing."
  - The 2016 model ships speaking DL/T 645 and must be switched to Modbus, then 9600 8N1 or 8N2.
ct_ratio_register: { address: 6 }
vt_ratio_register: { address: 7, scale: 0.1 }
points:
  - { name: VRMS_R, table: holding, address: 8198, type: f32, scale: 0.1, unit: V, vt: true, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 8200, type: f32, scale: 0.1, unit: V, vt: true, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 8202, type: f32, scale: 0.1, unit: V, vt: true, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 8204, type: f32, scale: 0.001, unit: A, ct: true, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 8206, type: f32, scale: 0.001, unit: A, ct: true, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 8208, type: f32, scale: 0.001, unit: A, ct: true, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 8210, type: f32, scale: 0.1, unit: W, ct: true, vt: true, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 8218, type: f32, scale: 0.1, unit: var, ct: true, vt: true, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 8234, type: f32, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 8260, type: f32, scale: 0.01, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 16414, type: f32, unit: kWh, ct: true, vt: true, counter: true, min: 0 }
  - { name: E_EXPORT, table: holding, address: 16424, type: f32, unit: kWh, ct: true, vt: true, counter: true, min: 0 }
