description: Carlo Gavazzi EM340
family: meter
checked_on_hardware: false
sources:
  - Carlo Gavazzi EM300 communication protocol
  - Tinkerforge/esp32-firmware
  - OpenEMS/openems
  - volkszaehler/mbmd
notes:
  - Ships as unit 1 at 9600 8N1.
  - Negative power and exported energy need the meter's bidirectional mode (mode B).
  - A negative power factor means export.
  - Engineering samples (model codes 330 and 340) use another word order and are not covered.
max_registers: 50 # the manual's frame table says 20; a refusal is learned
timeout: 600ms # it can take 500 ms to answer
identify: { table: input, address: 0x000B, codes: [341] }
not_available: max # for points that a device adds
points:
  - { name: VRMS_R, table: input, address: 0, type: i32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e6, over_range: 0x7FFF }
  - { name: VRMS_S, table: input, address: 2, type: i32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e6, over_range: 0x7FFF }
  - { name: VRMS_T, table: input, address: 4, type: i32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e6, over_range: 0x7FFF }
  - {
      name: IRMS_R,
      table: input,
      address: 12,
      type: i32,
      order: CDAB,
      scale: 0.001,
      unit: A,
      min: -1e6,
      max: 1e6,
      over_range: 0x7FFF,
    }
  - {
      name: IRMS_S,
      table: input,
      address: 14,
      type: i32,
      order: CDAB,
      scale: 0.001,
      unit: A,
      min: -1e6,
      max: 1e6,
      over_range: 0x7FFF,
    }
  - {
      name: IRMS_T,
      table: input,
      address: 16,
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
      address: 40,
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
      address: 44,
      type: i32,
      order: CDAB,
      scale: 0.1,
      unit: var,
      min: -1e10,
      max: 1e10,
      over_range: 0x7FFF,
    }
  - { name: PF_TOTAL, table: input, address: 49, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01, over_range: 0x7FFF }
  - { name: FREQ, table: input, address: 51, type: i16, scale: 0.1, unit: Hz, min: 0, max: 1000, over_range: 0x7FFF }
  - {
      name: E_IMPORT,
      table: input,
      address: 52,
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
      address: 78,
      type: i32,
      order: CDAB,
      scale: 0.1,
      unit: kWh,
      counter: true,
      min: 0,
      over_range: 0x7FFF,
    }
