description: Siemens Sentron PAC2200, PAC3120
family: meter
checked_on_hardware: false
sources:
  - Tinkerforge/esp32-firmware
  - openWB/core
  - OpenEMS/openems
  - volkszaehler/mbmd
notes:
  - Energy is that of the first tariff, which is the total only while the meter does not switch tariffs.
  - The CT ratio is set in the meter; values are taken to be primary-side, as other drivers take them.
points:
  - { name: VRMS_R, table: holding, address: 1, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 3, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 5, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 13, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 15, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 17, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 65, type: f32, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 67, type: f32, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 69, type: f32, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 55, type: f32, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT_1, table: holding, address: 801, type: f64, scale: 0.001, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT_1, table: holding, address: 809, type: f64, scale: 0.001, unit: kWh, counter: true, min: 0 }
