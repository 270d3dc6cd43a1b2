description: Kostal Plenticore, set to big-endian
family: inverter
checked_on_hardware: false
sources:
  - Kostal interface description, Modbus (TCP) and SunSpec
  - nymea/nymea-plugins-modbus
  - evcc-io/evcc
notes:
  - An inverter as it ships needs kostal-plenticore.
  - Only the first two solar inputs are read.
points:
  - { name: VRMS_R, table: holding, address: 158, type: f32, unit: V, min: 0, max: 2000 }
  - { name: VRMS_S, table: holding, address: 164, type: f32, unit: V, min: 0, max: 2000 }
  - { name: VRMS_T, table: holding, address: 170, type: f32, unit: V, min: 0, max: 2000 }
  - { name: IRMS_R, table: holding, address: 154, type: f32, unit: A, min: -1000, max: 1000 }
  - { name: IRMS_S, table: holding, address: 160, type: f32, unit: A, min: -1000, max: 1000 }
  - { name: IRMS_T, table: holding, address: 166, type: f32, unit: A, min: -1000, max: 1000 }
  - { name: P_TOTAL, table: holding, address: 172, type: f32, unit: W, min: -1e6, max: 1e6 }
  - { name: Q_TOTAL, table: holding, address: 174, type: f32, unit: var, min: -1e6, max: 1e6 }
  - { name: FREQ, table: holding, address: 152, type: f32, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: holding, address: 320, type: f32, scale: 0.001, unit: kWh, counter: true, min: 0, max: 1e8 }
  - { name: P_DC_1, table: holding, address: 260, type: f32, unit: W, min: -1e6, max: 1e6 }
  - { name: P_DC_2, table: holding, address: 270, type: f32, unit: W, min: -1e6, max: 1e6 }
  - { name: V_DC_1, table: holding, address: 266, type: f32, unit: V, min: -2000, max: 2000 }
  - { name: V_DC_2, table: holding, address: 276, type: f32, unit: V, min: -2000, max: 2000 }
  - { name: I_DC_1, table: holding, address: 258, type: f32, unit: A, min: -1000, max: 1000 }
  - { name: I_DC_2, table: holding, address: 268, type: f32, unit: A, min: -1000, max: 1000 }
  - { name: SOC, table: holding, address: 514, type: u16, unit: "%", min: 0, max: 100 }
  - { name: V_BATTERY, table: holding, address: 216, type: f32, unit: V, min: 0, max: 2000 }
  - { name: I_BATTERY, table: holding, address: 200, type: f32, scale: -1, unit: A, min: -1000, max: 1000 }
  - { name: T_BATTERY, table: holding, address: 214, type: f32, unit: °C, min: -60, max: 300 }
  - { name: SERIAL, table: holding, address: 14, type: string, registers: 8 }
