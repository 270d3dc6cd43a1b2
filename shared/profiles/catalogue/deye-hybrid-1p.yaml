description: Deye and Sunsynk single-phase hybrid inverters
family: inverter
checked_on_hardware: false
sources:
  - davidrapan/ha-solarman
  - kellerza/sunsynk
  - evcc-io/evcc
notes:
  - "Grid and load power and battery current are left out: larger models count them in steps ten times as big."
points:
  - { name: VRMS_R, table: holding, address: 154, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: holding, address: 164, type: i16, scale: 0.01, unit: A }
  - { name: P_TOTAL, table: holding, address: 175, type: i16, unit: W }
  - { name: FREQ, table: holding, address: 193, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: holding, address: 96, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: P_DC_1, table: holding, address: 186, type: u16, unit: W }
  - { name: P_DC_2, table: holding, address: 187, type: u16, unit: W }
  - { name: V_DC_1, table: holding, address: 109, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: holding, address: 111, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: holding, address: 110, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: holding, address: 112, type: u16, scale: 0.1, unit: A }
  - { name: E_IMPORT, table: holding, addresses: [78, 80], type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: E_EXPORT, table: holding, address: 81, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: SOC, table: holding, address: 184, type: u16, unit: "%", min: 0, max: 100 }
  - { name: P_BATTERY, table: holding, address: 190, type: i16, scale: -1, unit: W }
  - { name: V_BATTERY, table: holding, address: 183, type: u16, scale: 0.01, unit: V }
  - { name: T_BATTERY, table: holding, address: 182, type: i16, scale: 0.1, unit: °C, min: -60, max: 300, offset: -100 }
  - { name: E_CHARGE, table: holding, address: 72, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: holding, address: 74, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: TEMPERATURE, table: holding, address: 91, type: i16, scale: 0.1, unit: °C, min: -60, max: 300, offset: -100 }
  - { name: STATE, table: holding, address: 59, type: u16, states: { 0: standby, 1: self-test, 2: normal, 3: alarm, 4: fault } }
  - { name: SERIAL, table: holding, address: 3, type: string, registers: 5 }
