description: Huawei LUNA2000 battery, read through its SUN2000 inverter
family: inverter
checked_on_hardware: false
sources:
  - wlcrs/huawei-solar-lib
  - Tinkerforge/esp32-firmware
notes:
  - Give it the inverter's bus and unit.
  - The temperature is that of the first battery.
not_available: max
max_registers: 64
max_gap: 16
timeout: 10s # through a Smart Dongle
pause: 50ms
connect_delay: 1s
one_connection: true
points:
  - { name: SOC, table: holding, address: 37760, type: u16, scale: 0.1, unit: "%", min: 0, max: 100 }
  - { name: P_BATTERY, table: holding, address: 37765, type: i32, unit: W, min: -1e10, max: 1e10 }
  - { name: V_BATTERY, table: holding, address: 37763, type: u16, scale: 0.1, unit: V }
  - { name: I_BATTERY, table: holding, address: 37764, type: i16, scale: 0.1, unit: A }
  - { name: T_BATTERY, table: holding, address: 37022, type: i16, scale: 0.1, unit: °C, min: -60, max: 300 }
  - { name: E_CHARGE, table: holding, address: 37780, type: u32, scale: 0.01, unit: kWh, counter: true }
  - { name: E_DISCHARGE, table: holding, address: 37782, type: u32, scale: 0.01, unit: kWh, counter: true }
