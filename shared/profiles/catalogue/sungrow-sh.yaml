description: Sungrow SH hybrid inverters
family: inverter
checked_on_hardware: false
sources:
  - bohdan-s/SunGather
  - nymea/nymea-plugins-modbus
  - mkaiser/Sungrow-SHx-Inverter-Modbus-Home-Assistant
notes:
  - Only the first two solar inputs are read.
  - "Grid voltages are left out: they are between phases or to neutral, depending on the inverter's output type."
  - "Battery power and current are left out: the sources differ on whether they have a sign."
points:
  - { name: IRMS_R, table: input, address: 13030, type: i16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: input, address: 13031, type: i16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: input, address: 13032, type: i16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: input, address: 13033, type: i32, order: CDAB, unit: W, min: -1e10, max: 1e10 }
  - { name: E_YIELD, table: input, address: 13002, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: P_DC, table: input, address: 5016, type: u32, order: CDAB, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: input, address: 5010, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: input, address: 5012, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: input, address: 5011, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: input, address: 5013, type: u16, scale: 0.1, unit: A }
  - { name: Q_TOTAL, table: input, address: 5032, type: i32, order: CDAB, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 5034, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: input, address: 5035, type: u16, scale: 0.1, unit: Hz, min: 0, max: 100 }
  - { name: TEMPERATURE, table: input, address: 5007, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: P_GRID, table: input, address: 13009, type: i32, order: CDAB, scale: -1, unit: W, min: -1e10, max: 1e10 }
  - { name: P_LOAD, table: input, address: 13007, type: i32, order: CDAB, unit: W, min: -1e10, max: 1e10 }
  - { name: E_IMPORT, table: input, address: 13036, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: E_EXPORT, table: input, address: 13045, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: SOC, table: input, address: 13022, type: u16, scale: 0.1, unit: "%", min: 0, max: 100 }
  - { name: SOH, table: input, address: 13023, type: u16, scale: 0.1, unit: "%", min: 0, max: 100 }
  - { name: V_BATTERY, table: input, address: 13019, type: u16, scale: 0.1, unit: V }
  - { name: T_BATTERY, table: input, address: 13024, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: E_CHARGE, table: input, address: 13040, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: input, address: 13026, type: u32, order: CDAB, scale: 0.1, unit: kWh, counter: true }
  - name: STATE
    table: input
    address: 12999
    type: u16
    states:
      0x0002: stopped
      0x0008: standby
      0x0010: first standby
      0x0020: starting
      0x0040: running
      0x0100: fault
      0x0400: running in maintenance mode
      0x0800: running in forced mode
      0x1000: running off grid
      0x2501: restarting
      0x4000: running under external control
  - { name: SERIAL, table: input, address: 4989, type: string, registers: 10 }
