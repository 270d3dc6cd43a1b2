description: Huawei EMMA energy manager, for a whole site
family: inverter
checked_on_hardware: false
sources:
  - wlcrs/huawei-solar-lib
  - Tinkerforge/esp32-firmware
  - evcc-io/evcc
notes:
  - It answers as unit 0.
  - P_GRID is that of the built-in sensor.
not_available: max
max_registers: 64
max_gap: 16
timeout: 10s # through a Smart Dongle
pause: 50ms
one_connection: true
points:
  - { name: P_DC, table: holding, address: 30354, type: u32, unit: W, min: -1e10, max: 1e10 }
  - { name: E_YIELD, table: holding, address: 30348, type: u64, scale: 0.01, unit: kWh, counter: true }
  - { name: P_GRID, table: holding, address: 31657, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: P_LOAD, table: holding, address: 30356, type: u32, unit: W, min: -1e10, max: 1e10 }
  - { name: P_BATTERY, table: holding, address: 30360, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: SOC, table: holding, address: 30368, type: u16, scale: 0.01, unit: "%", min: 0, max: 100 }
  - { name: E_CHARGE, table: holding, address: 30308, type: u64, scale: 0.01, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: holding, address: 30314, type: u64, scale: 0.01, unit: kWh, counter: true }
