description: Shelly Pro 3EM
family: meter
checked_on_hardware: false
sources:
  - Tinkerforge/esp32-firmware
  - dduransseau/shelly-modbus-client
notes:
  - Needs Modbus switched on, and the three-phase device profile.
  - The frequency has one source only and is left out, so `holdfast scan` cannot recognise this meter.
points:
  - { name: VRMS_R, table: input, address: 1020, type: f32, order: CDAB, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: input, address: 1040, type: f32, order: CDAB, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: input, address: 1060, type: f32, order: CDAB, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 1022, type: f32, order: CDAB, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: input, address: 1042, type: f32, order: CDAB, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: input, address: 1062, type: f32, order: CDAB, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 1013, type: f32, order: CDAB, unit: W, min: -1e10, max: 1e10 }
  - { name: S_TOTAL, table: input, address: 1015, type: f32, order: CDAB, unit: VA, min: -1e10, max: 1e10 }
  - { name: E_IMPORT, table: input, address: 1162, type: f32, order: CDAB, scale: 0.001, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: input, address: 1164, type: f32, order: CDAB, scale: 0.001, unit: kWh, counter: true, min: 0 }
