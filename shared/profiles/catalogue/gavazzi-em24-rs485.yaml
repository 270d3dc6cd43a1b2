description: Carlo Gavazzi EM24 with RS-485
family: meter
checked_on_hardware: false
sources:
  - Carlo Gavazzi EM24-DIN communication protocol
  - Tinkerforge/esp32-firmware
  - victronenergy/dbus-cgwacs
  - volkszaehler/mbmd
notes:
  - Speaks 8N1 at 9600 or 4800 baud.
  - Some units refuse E_EXPORT with exception 2; the other values still arrive.
  - Negative power and exported energy need the meter's bidirectional mode (application H).
  - Above 280 V to neutral (times the VT ratio) the voltage is over range.
  - A negative power factor means a capacitive load.
  - The CT ratio is set in the meter; values are taken to be primary-side, as other drivers take them.
max_registers: 11
identify: { table: input, address: 0x000B, codes: [71, 72, 73] }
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
  - { name: PF_TOTAL, table: input, address: 53, type: i16, scale: 0.001, unit: "1", min: -1.01, max: 1.01, over_range: 0x7FFF }
  - { name: FREQ, table: input, address: 55, type: i16, scale: 0.1, unit: Hz, min: 0, max: 1000, over_range: 0x7FFF }
  - {
      name: E_IMPORT,
      table: input,
      address: 62,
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
      address: 92,
      type: i32,
      order: CDAB,
      scale: 0.1,
      unit: kWh,
      counter: true,
      min: 0,
      over_range: 0x7FFF,
    }
