description: Sungrow SG string inverters
family: inverter
checked_on_hardware: false
sources:
  - bohdan-s/SunGather
  - Tinkerforge/esp32-firmware
  - evcc-io/evcc
  - nymea/nymea-plugins-modbus
notes:
  - Only the first two solar inputs are read.
  - "Grid voltages are left out: they are between phases or to neutral, depending on the inverter's output type."
  - The state has one source only and is left out.
points:
  - { name: IRMS_R, table: input, address: 5021, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_S, table: input, address: 5022, type: u16, scale: 0.1, unit: A }
  - { name: IRMS_T, table: input, address: 5023, type: u16, scale: 0.1, unit: A }
  - { name: P_TOTAL, table: input, address: 5030, type: u32, order: CDAB, unit: W, min: -1e10, max: 1e10 }
  - { name: E_YIELD, table: input, address: 5003, type: u32, order: CDAB, unit: kWh, counter: true }
  - { name: P_DC, table: input, address: 5016, type: u32, order: CDAB, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: input, address: 5010, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: input, address: 5012, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: input, address: 5011, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: input, address: 5013, type: u16, scale: 0.1, unit: A }
  - { name: Q_TOTAL, table: input, address: 5032, type: i32, order: CDAB, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 5034, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: input, address: 5035, type: u16, scale: 0.1, unit: Hz, min: 0, max: 100 }
  - { name: TEMPERATURE, table: input, address: 5007, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: SERIAL, table: input, address: 4989, type: string, registers: 10 }
