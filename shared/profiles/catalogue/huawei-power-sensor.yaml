description: Huawei Smart Power Sensor, read through its SUN2000 inverter
family: meter
checked_on_hardware: false
sources:
  - wlcrs/huawei-solar-lib
  - Tinkerforge/esp32-firmware
  - nymea/nymea-plugins-modbus
notes:
  - Give it the inverter's bus and unit.
  - Huawei counts export as positive; here import is, as for every meter.
not_available: max
max_registers: 64
max_gap: 16
timeout: 10s # through a Smart Dongle
pause: 50ms
connect_delay: 1s
one_connection: true
points:
  - { name: VRMS_R, table: holding, address: 37101, type: i32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 37103, type: i32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 37105, type: i32, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 37107, type: i32, scale: -0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 37109, type: i32, scale: -0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 37111, type: i32, scale: -0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 37113, type: i32, scale: -1, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 37115, type: i32, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 37117, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 37118, type: i16, scale: 0.01, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 37121, type: i32, scale: 0.01, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: holding, address: 37119, type: i32, scale: 0.01, unit: kWh, counter: true, min: 0 }
