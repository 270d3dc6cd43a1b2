description: Danfoss VLT AutomationDrive FC 301, FC 302
family: drive
checked_on_hardware: false
sources:
  - Danfoss VLT design guides and FC 51 manual, Modbus RTU (excerpts)
  - htoraby/STM32_Main
  - wirenboard/wb-mqtt-serial
notes:
  - Needs Modbus RTU in parameter 8-30, and the FC control profile.
  - The drive tells its alarms as bits of ALARM_WORD, not as a code; the programming guide lists them.
  - Speed, motor voltage and power have one source only and are left out.
max_gap: 0 # one parameter a request
points:
  - { name: FREQ_OUT, table: holding, address: 16129, type: u16, scale: 0.1, unit: Hz }
  - { name: I_MOTOR, table: holding, address: 16139, type: i32, scale: 0.01, unit: A, min: -1e6, max: 1e6 }
  - { name: V_DC_BUS, table: holding, address: 16299, type: u16, unit: V }
  - { name: TEMPERATURE, table: holding, address: 16339, type: u16, unit: °C, min: -60, max: 300 }
  - { name: STATUS_WORD, table: holding, address: 50199, type: u16 }
  - { name: RUNNING, table: holding, address: 50199, bit: 11 }
  - { name: FAULTED, table: holding, address: 50199, bit: 3 }
  - { name: ALARM_WORD, table: holding, address: 16899, type: u32 }
