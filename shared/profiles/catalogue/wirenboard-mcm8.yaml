description: Wiren Board WB-MCM8, 8 inputs with pulse counters
family: io
checked_on_hardware: false
sources:
  - Wiren Board's own device template, in wirenboard/wb-mqtt-serial
points:
  - { name: DI_1, table: discrete, address: 0 }
  - { name: DI_2, table: discrete, address: 1 }
  - { name: DI_3, table: discrete, address: 2 }
  - { name: DI_4, table: discrete, address: 3 }
  - { name: DI_5, table: discrete, address: 4 }
  - { name: DI_6, table: discrete, address: 5 }
  - { name: DI_7, table: discrete, address: 6 }
  - { name: DI_8, table: discrete, address: 7 }
  - { name: PULSES_1, table: input, address: 60, type: u32, counter: true }
  - { name: PULSES_2, table: input, address: 62, type: u32, counter: true }
  - { name: PULSES_3, table: input, address: 64, type: u32, counter: true }
  - { name: PULSES_4, table: input, address: 66, type: u32, counter: true }
  - { name: PULSES_5, table: input, address: 68, type: u32, counter: true }
  - { name: PULSES_6, table: input, address: 70, type: u32, counter: true }
  - { name: PULSES_7, table: input, address: 72, type: u32, counter: true }
  - { name: PULSES_8, table: input, address: 74, type: u32, counter: true }
