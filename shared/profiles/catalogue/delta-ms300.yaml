description: Delta MS300
family: drive
checked_on_hardware: false
sources:
  - Delta MS300 user manual, appendix A (excerpts)
notes:
  - Parameter 09-04 chooses between Modbus ASCII and RTU.
  - The manual lists the fault codes.
max_gap: 0
points:
  - { name: FREQ_OUT, table: holding, address: 0x2103, type: u16, scale: 0.01, unit: Hz }
  - { name: FREQ_REF, table: holding, address: 0x2102, type: u16, scale: 0.01, unit: Hz }
  - { name: SPEED, table: holding, address: 0x210C, type: u16, unit: rpm }
  - { name: V_MOTOR, table: holding, address: 0x2106, type: u16, scale: 0.1, unit: V }
  - { name: I_MOTOR, table: holding, address: 0x2104, type: u16, scale: 0.01, unit: A }
  - { name: TORQUE, table: holding, address: 0x210B, type: i16, scale: 0.1, unit: "%" }
  - { name: V_DC_BUS, table: holding, address: 0x2105, type: u16, scale: 0.1, unit: V }
  - { name: STATUS_WORD, table: holding, address: 0x2101, type: u16 }
  - {
      name: STATE,
      table: holding,
      address: 0x2101,
      type: u16,
      bits: [0, 1],
      states: { 0: stopped, 1: stopping, 2: standby, 3: running },
    }
  - { name: FAULT, table: holding, address: 0x2100, type: u16, bits: [0, 7], states: { 0: none } }
