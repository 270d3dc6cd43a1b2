description: Vacon 10
family: drive
checked_on_hardware: false
sources:
  - Vacon 10 user manual, Modbus process data (excerpt)
  - wirenboard/wb-mqtt-serial
notes:
  - Not for the Vacon 20, which has other values at the same addresses.
points:
  - { name: FREQ_OUT, table: input, address: 2103, type: i16, scale: 0.01, unit: Hz }
  - { name: SPEED, table: input, address: 2104, type: i16, unit: rpm }
  - { name: V_MOTOR, table: input, address: 2108, type: u16, scale: 0.1, unit: V }
  - { name: I_MOTOR, table: input, address: 2105, type: u16, scale: 0.01, unit: A }
  - { name: TORQUE, table: input, address: 2106, type: i16, scale: 0.1, unit: "%" }
  - { name: V_DC_BUS, table: input, address: 2109, type: u16, unit: V }
  - { name: STATUS_WORD, table: input, address: 2100, type: u16 }
  - { name: RUNNING, table: input, address: 2100, bit: 1 }
  - { name: FAULTED, table: input, address: 2100, bit: 3 }
  - { name: FAULT, table: input, address: 2110, type: u16 }
