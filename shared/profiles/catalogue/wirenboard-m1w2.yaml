description: Wiren Board WB-M1W2, 2 temperature inputs
family: io
checked_on_hardware: false
sources:
  - Wiren Board's own device template, in wirenboard/wb-mqtt-serial
  - Enapter/marketplace
notes:
  - Needs its inputs set to 1-Wire.
not_available: max
points:
  - { name: T_IN_1, table: input, address: 7, type: i16, scale: 0.0625, unit: °C, min: -60, max: 300 }
  - { name: T_IN_2, table: input, address: 8, type: i16, scale: 0.0625, unit: °C, min: -60, max: 300 }
