description: SMA Sunny Island, Sunny Boy Storage
family: inverter
checked_on_hardware: false
sources:
  - SMA Modbus interface, technical information, version 1.5
  - Tinkerforge/esp32-firmware
  - evcc-io/evcc
notes:
  - It answers as unit 3, once Modbus is switched on in the inverter.
  - SMA asks for at least 10 s between polls.
  - A value that the model lacks is not available.
  - Battery power comes as two positive values, P_CHARGE and P_DISCHARGE.
not_available: [min, max]
points:
  - { name: VRMS_R, table: holding, address: 30783, type: u32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 30785, type: u32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 30787, type: u32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 30977, type: i32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 30979, type: i32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 30981, type: i32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 30775, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: FREQ, table: holding, address: 30803, type: u32, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: SOC, table: holding, address: 30845, type: u32, unit: "%", min: 0, max: 100 }
  - { name: V_BATTERY, table: holding, address: 30851, type: u32, scale: 0.01, unit: V, min: 0, max: 1e6 }
  - { name: T_BATTERY, table: holding, address: 30849, type: i32, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: P_CHARGE, table: holding, address: 31393, type: u32, unit: W, min: -1e10, max: 1e10 }
  - { name: P_DISCHARGE, table: holding, address: 31395, type: u32, unit: W, min: -1e10, max: 1e10 }
  - { name: E_CHARGE, table: holding, address: 31397, type: u64, scale: 0.001, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: holding, address: 31401, type: u64, scale: 0.001, unit: kWh, counter: true }
  - name: STATE
    table: holding
    address: 30201
    type: u32
    not_available: [0xFFFFFD, max]
    states:
      35: fault
      303: off
      307: ok
      455: warning
