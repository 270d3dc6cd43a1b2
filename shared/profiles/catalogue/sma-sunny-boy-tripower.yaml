description: SMA Sunny Boy, Sunny Tripower
family: inverter
checked_on_hardware: false
sources:
  - SMA Modbus interface, technical information, version 1.5
  - nymea/nymea-plugins-modbus
  - evcc-io/evcc
notes:
  - It answers as unit 3, once Modbus is switched on in the inverter.
  - SMA asks for at least 10 s between polls.
  - A value that the model lacks is not available.
  - Only the first two solar inputs are read.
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
  - { name: Q_TOTAL, table: holding, address: 30805, type: i32, unit: var, min: -1e10, max: 1e10 }
  - { name: E_YIELD, table: holding, address: 30513, type: u64, scale: 0.001, unit: kWh, counter: true }
  - { name: P_DC_1, table: holding, address: 30773, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: P_DC_2, table: holding, address: 30961, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: holding, address: 30771, type: i32, scale: 0.01, unit: V }
  - { name: V_DC_2, table: holding, address: 30959, type: i32, scale: 0.01, unit: V }
  - { name: I_DC_1, table: holding, address: 30769, type: i32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: I_DC_2, table: holding, address: 30957, type: i32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: TEMPERATURE, table: holding, address: 30953, type: i32, scale: 0.1, unit: °C, min: -60, max: 300 }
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
