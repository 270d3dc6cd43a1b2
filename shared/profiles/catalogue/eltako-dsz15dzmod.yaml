description: Eltako DSZ15DZMOD, DSZ16
family: meter
checked_on_hardware: false
sources:
  - volkszaehler/mbmd
  - Tinkerforge/esp32-firmware
notes:
  - It has Eastron's addresses, but integers in place of floats.
  - There is no frequency, so `holdfast scan` cannot recognise this meter.
points:
  - { name: VRMS_R, table: input, address: 0, type: i32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: input, address: 2, type: i32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: input, address: 4, type: i32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 6, type: i32, scale: 0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: input, address: 8, type: i32, scale: 0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: input, address: 10, type: i32, scale: 0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 52, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 62, type: i32, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: E_IMPORT, table: input, address: 72, type: u32, scale: 0.01, unit: kWh, counter: true }
  - { name: E_EXPORT, table: input, address: 74, type: u32, scale: 0.01, unit: kWh, counter: true }
