description: Solis string inverters
family: inverter
checked_on_hardware: false
sources:
  - davidrapan/ha-solarman
  - wills106/homeassistant-solax-modbus
  - evcc-io/evcc
  - openWB/core
notes:
  - Only the first two solar inputs are read.
  - "Grid voltages are left out: the sources do not say whether they are between phases or to neutral."
points:
  - { name: IRMS_R, table: input, address: 3036, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: input, address: 3037, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: input, address: 3038, type: u16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: input, address: 3004, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: E_YIELD, table: input, address: 3008, type: u32, unit: kWh, counter: true }
  - { name: P_DC, table: input, address: 3006, type: u32, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: input, address: 3021, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: input, address: 3023, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: input, address: 3022, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: input, address: 3024, type: u16, scale: 0.1, unit: A }
