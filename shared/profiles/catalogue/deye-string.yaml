description: Deye string inverters
family: inverter
checked_on_hardware: false
sources:
  - davidrapan/ha-solarman
  - kbialek/deye-inverter-mqtt
  - evcc-io/evcc
notes:
  - Only the first two solar inputs are read.
points:
  - { name: VRMS_R, table: holding, address: 73, type: u16, scale: 0.1, unit: V }
  - { name: VRMS_S, table: holding, address: 74, type: u16, scale: 0.1, unit: V }
  - { name: VRMS_T, table: holding, address: 75, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: holding, address: 76, type: i16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: holding, address: 77, type: i16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: holding, address: 78, type: i16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: holding, address: 86, type: u32, order: CDAB, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: FREQ, table: holding, address: 79, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: holding, address: 63, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: P_DC, table: holding, address: 82, type: u32, order: CDAB, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: holding, address: 109, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: holding, address: 111, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: holding, address: 110, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: holding, address: 112, type: u16, scale: 0.1, unit: A }
  - { name: TEMPERATURE, table: holding, address: 91, type: i16, scale: 0.1, unit: °C, min: -60, max: 300, offset: -100 }
