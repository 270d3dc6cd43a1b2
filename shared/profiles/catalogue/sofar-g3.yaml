description: Sofar G3 string and HYD hybrid inverters
family: inverter
checked_on_hardware: false
sources:
  - davidrapan/ha-solarman
  - wills106/homeassistant-solax-modbus
  - evcc-io/evcc
notes:
  - Only the first two solar inputs are read.
  - Battery values are those of the first battery input.
points:
  - { name: VRMS_R, table: holding, address: 0x48D, type: u16, scale: 0.1, unit: V }
  - { name: VRMS_S, table: holding, address: 0x498, type: u16, scale: 0.1, unit: V }
  - { name: VRMS_T, table: holding, address: 0x4A3, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: holding, address: 0x48E, type: u16, scale: 0.01, unit: A }
  - { name: IRMS_S, table: holding, address: 0x499, type: u16, scale: 0.01, unit: A }
  - { name: IRMS_T, table: holding, address: 0x4A4, type: u16, scale: 0.01, unit: A }
  - { name: P_TOTAL, table: holding, address: 0x485, type: i16, scale: 10, unit: W }
  - { name: FREQ, table: holding, address: 0x484, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: holding, address: 0x686, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: P_DC_1, table: holding, address: 0x586, type: u16, scale: 10, unit: W }
  - { name: P_DC_2, table: holding, address: 0x589, type: u16, scale: 10, unit: W }
  - { name: V_DC_1, table: holding, address: 0x584, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: holding, address: 0x587, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: holding, address: 0x585, type: u16, scale: 0.01, unit: A }
  - { name: I_DC_2, table: holding, address: 0x588, type: u16, scale: 0.01, unit: A }
  - { name: P_GRID, table: holding, address: 0x488, type: i16, scale: -10, unit: W }
  - { name: E_IMPORT, table: holding, address: 0x68E, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: E_EXPORT, table: holding, address: 0x692, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: SOC, table: holding, address: 0x608, type: u16, unit: "%", min: 0, max: 100 }
  - { name: SOH, table: holding, address: 0x609, type: u16, unit: "%", min: 0, max: 100 }
  - { name: P_BATTERY_1, table: holding, address: 0x606, type: i16, scale: 10, unit: W }
  - { name: V_BATTERY, table: holding, address: 0x604, type: u16, scale: 0.1, unit: V }
  - { name: T_BATTERY, table: holding, address: 0x607, type: i16, unit: °C, min: -60, max: 300 }
  - { name: E_CHARGE, table: holding, address: 0x696, type: u32, scale: 0.1, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: holding, address: 0x69A, type: u32, scale: 0.1, unit: kWh, counter: true }
  - name: STATE
    table: holding
    address: 0x404
    type: u16
    states:
      0: waiting
      1: checking
      2: on grid
      3: emergency supply
      4: recoverable fault
      5: permanent fault
      6: updating
      7: charging itself
