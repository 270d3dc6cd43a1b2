description: Growatt MIN and MOD TL-XH, with registers from 3000
family: inverter
checked_on_hardware: false
sources:
  - Tinkerforge/esp32-firmware
  - WouterTuinstra/Homeassistant-Growatt-Local-Modbus
  - timlaing/modbus_local_gateway
notes:
  - "Growatt's maps put different values at the same addresses: compare the first reading with the display."
  - Grid and battery power each come as two positive values.
  - Only the first two solar inputs are read.
  - Some three-phase models give the grid voltages between phases, others to neutral.
points:
  - { name: V_GRID_1, table: input, address: 3026, type: u16, scale: 0.1, unit: V }
  - { name: V_GRID_2, table: input, address: 3030, type: u16, scale: 0.1, unit: V }
  - { name: V_GRID_3, table: input, address: 3034, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: input, address: 3027, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: input, address: 3031, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: input, address: 3035, type: u16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: input, address: 3023, type: i32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: FREQ, table: input, address: 3025, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: input, address: 3051, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: P_DC, table: input, address: 3001, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: input, address: 3003, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: input, address: 3007, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: input, address: 3004, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: input, address: 3008, type: u16, scale: 0.1, unit: A }
  - { name: TEMPERATURE, table: input, address: 3093, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: P_IMPORT, table: input, address: 3041, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: P_EXPORT, table: input, address: 3043, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: P_LOAD, table: input, address: 3045, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: E_IMPORT, table: input, address: 3069, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: E_EXPORT, table: input, address: 3073, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: SOC, table: input, address: 3171, type: u16, unit: "%", min: 0, max: 100 }
  - { name: P_CHARGE, table: input, address: 3180, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: P_DISCHARGE, table: input, address: 3178, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: E_CHARGE, table: input, address: 3131, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: input, address: 3127, type: u32, scale: 0.1, unit: kWh, counter: true }
