description: Carlo Gavazzi EM111, EM112, ET112, single phase
family: meter
checked_on_hardware: false
sources:
  - Carlo Gavazzi EM100 and ET100 series communication protocol
notes:
  - Negative power and exported energy need the meter's bidirectional mode (measurement B).
  - Above 299 V (156 V on the AV7 and AV1) the voltage is over range.
max_registers: 50
timeout: 600ms # it can take 500 ms to answer
identify: { table: input, address: 0x000B, codes: [103, 101, 102, 104, 114, 120, 121] }
not_available: max # for points that a device adds
points:
  - { name: VRMS_R, table: input, address: 0, type: i32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e6, over_range: 0x7FFF }
  - {
      name: IRMS_R,
      table: input,
      address: 2,
      type: i32,
      order: CDAB,
      scale: 0.001,
      unit: A,
      min: -1e6,
      max: 1e6,
      over_range: 0x7FFF,
    }
  - {
      name: P_TOTAL,
      table: input,
      address: 4,
      type: i32,
      order: CDAB,
      scale: 0.1,
      unit: W,
      min: -1e10,
      max: 1e10,
      over_range: 0x7FFF,
    }
  - {
      name: Q_TOTAL,
      table: input,
      address: 8,
      type: i32,
      order: CDAB,
      scale: 0.1,
      unit: var,
      min: -1e10,
      max: 1e10,
      over_range: 0x7FFF,
    }
  - { name: PF_TOTAL, table: input, address: 14, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01, over_range: 0x7FFF }
  - { name: FREQ, table: input, address: 15, type: i16, scale: 0.1, unit: Hz, min: 0, max: 1000, over_range: 0x7FFF }
  - {
      name: E_IMPORT,
      table: input,
      address: 16,
      type: i32,
      order: CDAB,
      scale: 0.1,
      unit: kWh,
      counter: true,
      min: 0,
      over_range: 0x7FFF,
    }
  - {
      name: E_EXPORT,
      table: input,
      address: 32,
      type: i32,
      order: CDAB,
      scale: 0.1,
      unit: kWh,
      counter: true,
      min: 0,
      over_range: 0x7FFF,
    }
