description: Growatt string inverters with the older map (protocol 3.15)
family: inverter
checked_on_hardware: false
sources:
  - esphome/esphome
  - ammpio/ammp-edge
  - WouterTuinstra/Homeassistant-Growatt-Local-Modbus
notes:
  - "Growatt's maps put different values at the same addresses: compare the first reading with the display."
  - Some three-phase models give the grid voltages between phases, others to neutral.
points:
  - { name: V_GRID_1, table: input, address: 14, type: u16, scale: 0.1, unit: V }
  - { name: V_GRID_2, table: input, address: 18, type: u16, scale: 0.1, unit: V }
  - { name: V_GRID_3, table: input, address: 22, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: input, address: 15, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: input, address: 19, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: input, address: 23, type: u16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: input, address: 11, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: FREQ, table: input, address: 13, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: input, address: 28, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: P_DC, table: input, address: 1, type: u32, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: input, address: 3, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: input, address: 7, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: input, address: 4, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: input, address: 8, type: u16, scale: 0.1, unit: A }
  - { name: TEMPERATURE, table: input, address: 32, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: STATE, table: input, address: 0, type: u16, states: { 0: waiting, 1: normal, 3: fault } }
  - { name: FAULT, table: input, address: 40, type: u16 }
