description: Growatt string inverters with registers 0 to 124 (protocol 1.20)
family: inverter
checked_on_hardware: false
sources:
  - esphome/esphome
  - WouterTuinstra/Homeassistant-Growatt-Local-Modbus
  - evcc-io/evcc
notes:
  - "Growatt's maps put different values at the same addresses: compare the first reading with the display."
  - Only the first two solar inputs are read.
  - Some three-phase models give the grid voltages between phases, others to neutral.
points:
  - { name: V_GRID_1, table: input, address: 38, type: u16, scale: 0.1, unit: V }
  - { name: V_GRID_2, table: input, address: 42, type: u16, scale: 0.1, unit: V }
  - { name: V_GRID_3, table: input, address: 46, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: input, address: 39, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: input, address: 43, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: input, address: 47, type: u16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: input, address: 35, type: i32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: FREQ, table: input, address: 37, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: input, address: 55, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: P_DC, table: input, address: 1, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: input, address: 3, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: input, address: 7, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: input, address: 4, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: input, address: 8, type: u16, scale: 0.1, unit: A }
  - { name: TEMPERATURE, table: input, address: 93, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: STATE, table: input, address: 0, type: u16, states: { 0: waiting, 1: normal, 3: fault } }
