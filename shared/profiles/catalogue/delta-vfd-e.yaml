description: Delta VFD-E
family: drive
checked_on_hardware: false
sources:
  - Delta VFD-E user manual, address list (excerpts)
  - Delta MS300 and C2000 user manuals, and LinuxCNC/linuxcnc, for the frequency step and the two status registers that Delta's drives share
notes:
  - Parameter 09-04 chooses between Modbus ASCII and RTU.
  - The manual lists the fault codes.
max_gap: 0
points:
  - { name: FREQ_OUT, table: holding, address: 0x2103, type: u16, scale: 0.01, unit: Hz }
  - { name: FREQ_REF, table: holding, address: 0x2102, type: u16, scale: 0.01, unit: Hz }
  - { name: V_MOTOR, table: holding, address: 0x2109, type: u16, scale: 0.1, unit: V }
  - { name: I_MOTOR, table: holding, address: 0x2104, type: u16, scale: 0.1, unit: A }
  - { name: V_DC_BUS, table: holding, address: 0x2108, type: u16, scale: 0.1, unit: V }
  - { name: TEMPERATURE, table: holding, address: 0x210A, type: i16, unit: °C, min: -60, max: 300 }
  - { name: STATUS_WORD, table: holding, address: 0x2101, type: u16 }
  - { name: FAULT, table: holding, address: 0x2100, type: u16, states: { 0: none } }
