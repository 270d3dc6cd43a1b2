description: Solis hybrid inverters
family: inverter
checked_on_hardware: false
sources:
  - Tinkerforge/esp32-firmware
  - davidrapan/ha-solarman
  - evcc-io/evcc
  - openWB/core
notes:
  - Only the first two solar inputs are read.
  - Battery power and current are left out, because their direction is in a register of its own.
  - P_GRID, E_IMPORT and E_EXPORT come from the meter that is wired to the inverter.
points:
  - { name: VRMS_R, table: input, address: 33073, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: input, address: 33076, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: input, address: 33077, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: input, address: 33078, type: u16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: input, address: 33079, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: FREQ, table: input, address: 33094, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: input, address: 33029, type: u32, unit: kWh, counter: true }
  - { name: P_DC, table: input, address: 33057, type: u32, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: input, address: 33049, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: input, address: 33051, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: input, address: 33050, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: input, address: 33052, type: u16, scale: 0.1, unit: A }
  - { name: P_GRID, table: input, address: 33263, type: i32, scale: -1, unit: W, min: -1e10, max: 1e10 }
  - { name: E_IMPORT, table: input, address: 33283, type: u32, scale: 0.01, unit: kWh, counter: true }
  - { name: SOC, table: input, address: 33139, type: u16, unit: "%", min: 0, max: 100 }
  - { name: V_BATTERY, table: input, address: 33133, type: u16, scale: 0.1, unit: V }
  - { name: E_CHARGE, table: input, address: 33161, type: u32, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: input, address: 33165, type: u32, unit: kWh, counter: true }
  - { name: TEMPERATURE, table: input, address: 33093, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
