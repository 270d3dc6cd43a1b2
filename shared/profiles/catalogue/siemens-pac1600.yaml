description: Siemens Sentron PAC1600 (7KT1665)
family: meter
checked_on_hardware: false
sources:
  - OpenEMS/openems
  - evcc-io/evcc
notes:
  - Frequency, reactive power and export have one source only and are left out, so `holdfast scan` cannot recognise this meter.
  - The CT ratio is set in the meter; values are taken to be primary-side, as other drivers take them.
points:
  - { name: VRMS_R, table: input, address: 1, type: u32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: input, address: 3, type: u32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: input, address: 5, type: u32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 7, type: u32, scale: 0.0001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: input, address: 9, type: u32, scale: 0.0001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: input, address: 11, type: u32, scale: 0.0001, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 57, type: i32, scale: 0.01, unit: W, min: -1e10, max: 1e10 }
  - { name: E_IMPORT, table: input, address: 6687, type: u32, scale: 0.001, unit: kWh, counter: true }
