description: Wiren Board WB-MAP3E, firmware 2
family: meter
checked_on_hardware: false
sources:
  - Wiren Board's own device template, in wirenboard/wb-mqtt-serial
notes:
  - The CT ratio is set in the meter; values are taken to be primary-side, as other drivers take them.
not_available: max
max_registers: 60
points:
  - { name: VRMS_R, table: input, address: 0x1410, type: u32, scale: 1.52588e-7, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: input, address: 0x1412, type: u32, scale: 1.52588e-7, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: input, address: 0x1414, type: u32, scale: 1.52588e-7, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 0x1416, type: u32, scale: 2.44141e-7, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: input, address: 0x1418, type: u32, scale: 2.44141e-7, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: input, address: 0x141A, type: u32, scale: 2.44141e-7, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 0x1300, type: i32, scale: 0.00512, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: input, address: 0x1308, type: i32, scale: 0.00512, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 0x10BC, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: input, address: 0x10F8, type: u16, scale: 0.01, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: input, address: 0x1200, type: u64, scale: 0.00001, unit: kWh, counter: true, order: CDAB }
  - { name: E_EXPORT, table: input, address: 0x1210, type: u64, scale: 0.00001, unit: kWh, counter: true, order: CDAB }
