description: Delta VFD-B
family: drive
checked_on_hardware: false
sources:
  - Delta VFD-B user manual, address list (excerpts)
  - LinuxCNC/linuxcnc
notes:
  - The manual lists the fault codes.
max_gap: 0
points:
  - { name: FREQ_OUT, table: holding, address: 0x2103, type: u16, scale: 0.01, unit: Hz }
  - { name: SPEED, table: holding, address: 0x210C, type: u16, unit: rpm }
  - { name: V_MOTOR, table: holding, address: 0x2106, type: u16, scale: 0.1, unit: V }
  - { name: I_MOTOR, table: holding, address: 0x2104, type: u16, scale: 0.1, unit: A }
  - { name: V_DC_BUS, table: holding, address: 0x2105, type: u16, scale: 0.1, unit: V }
  - { name: STATUS_WORD, table: holding, address: 0x2101, type: u16 }
  - { name: FAULT, table: holding, address: 0x2100, type: u16, states: { 0: none } }
