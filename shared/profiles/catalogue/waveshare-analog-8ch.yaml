description: Waveshare Modbus RTU Analog Input 8CH
family: io
checked_on_hardware: false
sources:
  - emgardner/waveshare-modbus
  - Mtuey17/ROS2-Waveshare-Modbus-RTU-Driver
notes:
  - Each number means a voltage, a current or a converter count, as its channel is set. Give the device a point with a `range` to record it in your own unit.
points:
  - { name: AI_1, table: input, address: 0, type: u16 }
  - { name: AI_2, table: input, address: 1, type: u16 }
  - { name: AI_3, table: input, address: 2, type: u16 }
  - { name: AI_4, table: input, address: 3, type: u16 }
  - { name: AI_5, table: input, address: 4, type: u16 }
  - { name: AI_6, table: input, address: 5, type: u16 }
  - { name: AI_7, table: input, address: 6, type: u16 }
  - { name: AI_8, table: input, address: 7, type: u16 }
