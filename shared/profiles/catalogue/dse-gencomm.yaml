description: Deep Sea Electronics controllers (GenComm)
family: genset
checked_on_hardware: false
sources:
  - victronenergy/dbus-modbus-client
  - ammpio/ammp-edge
  - jgyates/genmon
notes:
  - The eight highest numbers of each type mean a missing or faulty sensor, or a value beyond its range.
  - Smaller models lack total power, energy and running time.
timeout: 1s
points:
  - name: VRMS_R
    table: holding
    address: 1032
    type: u32
    scale: 0.1
    unit: V
    min: 0
    max: 1e6
    not_available: &u32 [0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD, 0xFFFFFFFC, 0xFFFFFFFB, 0xFFFFFFFA, 0xFFFFFFF9, 0xFFFFFFF8]
  - { name: VRMS_S, table: holding, address: 1034, type: u32, scale: 0.1, unit: V, min: 0, max: 1e6, not_available: *u32 }
  - { name: VRMS_T, table: holding, address: 1036, type: u32, scale: 0.1, unit: V, min: 0, max: 1e6, not_available: *u32 }
  - { name: IRMS_R, table: holding, address: 1044, type: u32, scale: 0.1, unit: A, min: -1e6, max: 1e6, not_available: *u32 }
  - { name: IRMS_S, table: holding, address: 1046, type: u32, scale: 0.1, unit: A, min: -1e6, max: 1e6, not_available: *u32 }
  - { name: IRMS_T, table: holding, address: 1048, type: u32, scale: 0.1, unit: A, min: -1e6, max: 1e6, not_available: *u32 }
  - name: P_TOTAL
    table: holding
    address: 1536
    type: i32
    unit: W
    min: -1e10
    max: 1e10
    not_available: &i32 [0x7FFFFFFF, 0x7FFFFFFE, 0x7FFFFFFD, 0x7FFFFFFC, 0x7FFFFFFB, 0x7FFFFFFA, 0x7FFFFFF9, 0x7FFFFFF8]
  - name: FREQ
    table: holding
    address: 1031
    type: u16
    scale: 0.1
    unit: Hz
    min: 0
    max: 100
    not_available: &u16 [0xFFFF, 0xFFFE, 0xFFFD, 0xFFFC, 0xFFFB, 0xFFFA, 0xFFF9, 0xFFF8]
  - { name: E_YIELD, table: holding, address: 1800, type: u32, scale: 0.1, unit: kWh, counter: true, not_available: *u32 }
  - { name: SPEED, table: holding, address: 1030, type: u16, unit: rpm, not_available: *u16 }
  - { name: OIL_PRESSURE, table: holding, address: 1024, type: u16, scale: 0.01, unit: bar, not_available: *u16 }
  - name: T_COOLANT
    table: holding
    address: 1025
    type: i16
    unit: °C
    min: -60
    max: 300
    not_available: &i16 [0x7FFF, 0x7FFE, 0x7FFD, 0x7FFC, 0x7FFB, 0x7FFA, 0x7FF9, 0x7FF8]
  - { name: T_OIL, table: holding, address: 1026, type: i16, unit: °C, min: -60, max: 300, not_available: *i16 }
  - { name: FUEL_LEVEL, table: holding, address: 1027, type: u16, unit: "%", not_available: *u16 }
  - { name: V_BATTERY, table: holding, address: 1029, type: u16, scale: 0.1, unit: V, not_available: *u16 }
  - {
      name: RUN_HOURS,
      table: holding,
      address: 1798,
      type: u32,
      scale: 0.000277777777777778,
      unit: h,
      counter: true,
      not_available: *u32,
    }
  - name: MODE
    table: holding
    address: 772
    type: u16
    states:
      0: stop
      1: auto
      2: manual
      3: test on load
      4: auto with manual return
      5: being configured
      6: test off load
      7: off
