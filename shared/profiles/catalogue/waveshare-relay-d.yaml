description: Waveshare Modbus RTU Relay (D), 8 relays and 8 inputs
family: io
checked_on_hardware: false
sources:
  - timlaing/modbus_local_gateway
  - emgardner/waveshare-modbus
  - Waveshare's wiki page for the Modbus RTU Relay, for the coils
notes:
  - Ships as unit 1 at 9600 8N1.
points:
  - { name: DI_1, table: discrete, address: 0 }
  - { name: DI_2, table: discrete, address: 1 }
  - { name: DI_3, table: discrete, address: 2 }
  - { name: DI_4, table: discrete, address: 3 }
  - { name: DI_5, table: discrete, address: 4 }
  - { name: DI_6, table: discrete, address: 5 }
  - { name: DI_7, table: discrete, address: 6 }
  - { name: DI_8, table: discrete, address: 7 }
  - { name: DO_1, table: coil, address: 0 }
  - { name: DO_2, table: coil, address: 1 }
  - { name: DO_3, table: coil, address: 2 }
  - { name: DO_4, table: coil, address: 3 }
  - { name: DO_5, table: coil, address: 4 }
  - { name: DO_6, table: coil, address: 5 }
  - { name: DO_7, table: coil, address: 6 }
  - { name: DO_8, table: coil, address: 7 }
