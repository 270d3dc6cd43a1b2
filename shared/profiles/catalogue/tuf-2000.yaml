description: TUF-2000 ultrasonic flow and heat meters
family: flow
checked_on_hardware: false
sources:
  - TUF-2000M user manual
  - Jusaba/TUF-2000M, for the word order
notes:
  - Menu M63 chooses between Modbus RTU and ASCII. Ships at 9600 8N1.
  - Heat values need both temperature sensors.
  - Totals are single-precision floats, so they keep about seven digits.
points:
  - { name: FLOW, table: holding, address: 0, type: f32, order: CDAB, unit: m3/h, min: -1e7, max: 1e7 }
  - { name: VELOCITY, table: holding, address: 4, type: f32, order: CDAB, unit: m/s, min: -100, max: 100 }
  - { name: VOLUME, table: holding, address: 114, type: f32, order: CDAB, unit: m3, counter: true, min: 0 }
  - { name: P_HEAT, table: holding, address: 2, type: f32, order: CDAB, scale: 277777.7778, unit: W, min: -1e10, max: 1e10 }
  - { name: E_HEAT, table: holding, address: 120, type: f32, order: CDAB, scale: 277.7777778, unit: kWh, counter: true, min: 0 }
  - { name: T_SUPPLY, table: holding, address: 32, type: f32, order: CDAB, unit: °C, min: -60, max: 300 }
  - { name: T_RETURN, table: holding, address: 34, type: f32, order: CDAB, unit: °C, min: -60, max: 300 }
