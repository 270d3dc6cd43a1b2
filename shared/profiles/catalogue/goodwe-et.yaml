description: GoodWe ET and related hybrid inverters
family: inverter
checked_on_hardware: false
sources:
  - Tinkerforge/esp32-firmware
  - marcelblijleven/goodwe
notes:
  - Only the first two solar inputs are read.
not_available: max
points:
  - { name: VRMS_R, table: holding, address: 35121, type: u16, scale: 0.1, unit: V }
  - { name: VRMS_S, table: holding, address: 35126, type: u16, scale: 0.1, unit: V }
  - { name: VRMS_T, table: holding, address: 35131, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: holding, address: 35122, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: holding, address: 35127, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: holding, address: 35132, type: u16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: holding, address: 35137, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: FREQ, table: holding, address: 35123, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: holding, address: 35191, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: P_DC_1, table: holding, address: 35105, type: u32, unit: W, min: -1e10, max: 1e10 }
  - { name: P_DC_2, table: holding, address: 35109, type: u32, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: holding, address: 35103, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: holding, address: 35107, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: holding, address: 35104, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: holding, address: 35108, type: u16, scale: 0.1, unit: A }
  - { name: P_GRID, table: holding, address: 36025, type: i32, scale: -1, unit: W, min: -1e10, max: 1e10 }
  - { name: SOC, table: holding, address: 37007, type: u16, unit: "%", min: 0, max: 100 }
  - { name: P_BATTERY, table: holding, address: 35182, type: i32, scale: -1, unit: W, min: -1e10, max: 1e10 }
  - { name: V_BATTERY, table: holding, address: 35180, type: u16, scale: 0.1, unit: V }
  - { name: I_BATTERY, table: holding, address: 35181, type: i16, scale: -0.1, unit: A }
  - { name: T_BATTERY, table: holding, address: 37003, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: E_CHARGE, table: holding, address: 35206, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: holding, address: 35209, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: TEMPERATURE, table: holding, address: 35174, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
