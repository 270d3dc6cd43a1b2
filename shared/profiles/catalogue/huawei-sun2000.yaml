description: Huawei SUN2000
family: inverter
checked_on_hardware: false
sources:
  - wlcrs/huawei-solar-lib
  - Tinkerforge/esp32-firmware
  - nymea/nymea-plugins-modbus
notes:
  - Only the first two solar inputs are read.
  - The grid voltages are between phases. A single-phase model has V_GRID_1 only, to neutral.
  - The battery and the power sensor have their own profiles, on the same unit.
not_available: max
max_registers: 64
max_gap: 16
timeout: 10s # through a Smart Dongle
pause: 50ms
connect_delay: 1s
one_connection: true
identify: { address: 30000, registers: 15, text: [SUN2000] }
points:
  - { name: V_GRID_1, table: holding, address: 32066, type: u16, scale: 0.1, unit: V }
  - { name: V_GRID_2, table: holding, address: 32067, type: u16, scale: 0.1, unit: V }
  - { name: V_GRID_3, table: holding, address: 32068, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: holding, address: 32072, type: i32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 32074, type: i32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 32076, type: i32, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 32080, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 32082, type: i32, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 32084, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 32085, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: E_YIELD, table: holding, address: 32106, type: u32, scale: 0.01, unit: kWh, counter: true }
  - { name: P_DC, table: holding, address: 32064, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: V_DC_1, table: holding, address: 32016, type: i16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: holding, address: 32018, type: i16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: holding, address: 32017, type: i16, scale: 0.01, unit: A }
  - { name: I_DC_2, table: holding, address: 32019, type: i16, scale: 0.01, unit: A }
  - { name: TEMPERATURE, table: holding, address: 32087, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - name: STATE
    table: holding
    address: 32089
    type: u16
    states:
      0x0000: initialising
      0x0001: checking insulation
      0x0002: checking sunlight
      0x0003: checking the grid
      0x0100: starting
      0x0200: on grid
      0x0201: on grid with power limited
      0x0202: on grid and derating
      0x0300: stopped by a fault
      0x0301: stopped by command
      0x0302: stopped by the earth overvoltage relay
      0x0303: stopped by lost communication
      0x0304: stopped by a power limit
      0x0305: waiting for a manual start
      0x0401: following a cos phi-P curve
      0x0402: following a Q-U curve
      0x0403: following a PF-U curve
      0x0404: following a dry contact
      0x0405: following a Q-P curve
      0x0500: ready for a spot check
      0x0501: spot check
      0x0600: inspecting
      0x0700: arc detector test
      0x0800: scanning the I-V curve
      0x0900: checking DC inputs
      0x0A00: charging off grid
      0xA000: no sunlight
  - { name: MODEL, table: holding, address: 30000, type: string, registers: 15 }
  - { name: SERIAL, table: holding, address: 30015, type: string, registers: 10 }
