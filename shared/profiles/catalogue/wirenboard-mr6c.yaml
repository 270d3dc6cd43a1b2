description: Wiren Board WB-MR6C, 6 relays and their inputs
family: io
checked_on_hardware: false
sources:
  - Wiren Board's own device template, in wirenboard/wb-mqtt-serial
notes:
  - Input 0 is left out.
points:
  - { name: DI_1, table: discrete, address: 0 }
  - { name: DI_2, table: discrete, address: 1 }
  - { name: DI_3, table: discrete, address: 2 }
  - { name: DI_4, table: discrete, address: 3 }
  - { name: DI_5, table: discrete, address: 4 }
  - { name: DI_6, table: discrete, address: 5 }
  - { name: DO_1, table: coil, address: 0 }
  - { name: DO_2, table: coil, address: 1 }
  - { name: DO_3, table: coil, address: 2 }
  - { name: DO_4, table: coil, address: 3 }
  - { name: DO_5, table: coil, address: 4 }
  - { name: DO_6, table: coil, address: 5 }
