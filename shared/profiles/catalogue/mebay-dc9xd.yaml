description: Mebay DC90D, DC92D
family: genset
checked_on_hardware: false
sources:
  - Mebay DC9xD controller communication protocol, V1.2
  - jgyates/genmon
  - Enapter/marketplace
notes:
  - Speaks 8N1 at 19200 baud.
  - 20000 means that a sensor is switched off, and 50000 that its wire is open.
pause: 500ms
points:
  - { name: VRMS_R, table: holding, address: 0x100A, type: u16, unit: V, not_available: [20000, 50000] }
  - { name: VRMS_S, table: holding, address: 0x100B, type: u16, unit: V, not_available: [20000, 50000] }
  - { name: VRMS_T, table: holding, address: 0x100C, type: u16, unit: V, not_available: [20000, 50000] }
  - { name: IRMS_R, table: holding, address: 0x1010, type: u16, scale: 0.1, unit: A, not_available: [20000, 50000] }
  - { name: IRMS_S, table: holding, address: 0x1011, type: u16, scale: 0.1, unit: A, not_available: [20000, 50000] }
  - { name: IRMS_T, table: holding, address: 0x1012, type: u16, scale: 0.1, unit: A, not_available: [20000, 50000] }
  - { name: P_TOTAL, table: holding, address: 0x101B, type: i16, scale: 100, unit: W, not_available: [20000, 50000] }
  - {
      name: FREQ,
      table: holding,
      address: 0x1009,
      type: u16,
      scale: 0.1,
      unit: Hz,
      min: 0,
      max: 100,
      not_available: [20000, 50000],
    }
  - { name: SPEED, table: holding, address: 0x1000, type: u16, unit: rpm, not_available: [20000, 50000] }
  - { name: OIL_PRESSURE, table: holding, address: 0x1053, type: u16, scale: 0.0689476, unit: bar, not_available: [20000, 50000] }
  - { name: T_COOLANT, table: holding, address: 0x1054, type: i16, unit: °C, min: -60, max: 300, not_available: [20000, 50000] }
  - { name: T_OIL, table: holding, address: 0x1055, type: i16, unit: °C, min: -60, max: 300, not_available: [20000, 50000] }
  - { name: FUEL_LEVEL, table: holding, address: 0x1058, type: u16, unit: "%", not_available: [20000, 50000] }
  - { name: V_BATTERY, table: holding, address: 0x1001, type: u16, scale: 0.1, unit: V }
  - { name: E_YIELD, table: holding, address: 0x103D, type: u32, unit: kWh, counter: true }
  - { name: RUN_HOURS, table: holding, address: 0x1036, type: u32, scale: 0.1, unit: h, counter: true }
  - { name: STARTS, table: holding, address: 0x1035, type: u16, counter: true }
  - { name: MODE, table: holding, address: 0x103F, type: u16, states: { 0x33: stop, 0x66: manual, 0x99: auto, 0xCC: test } }
  - name: STATE
    table: holding
    address: 0x1041
    type: u16
    states:
      0: idling before a stop
      1: stopping
      2: waiting
      3: start cancelled
      4: between starts
      5: alarm
      6: standby
      7: preheating
      8: priming
      9: start delay
      10: ready to crank
      11: cranking
      12: safety delay
      13: idling
      14: speeding up
      15: warming up
      16: building voltage
      17: warming at speed
      18: running
      19: mains back
      20: cooling down
  - name: FAULT
    table: holding
    address: 0x1043
    type: u16
    states:
      0: none
      1: overspeed
      2: underspeed
      3: low oil pressure
      4: low oil pressure (switch)
      5: coolant too hot
      6: coolant too hot (switch)
      7: oil too hot
      8: oil too hot (switch)
      9: cylinder too hot
      10: cylinder too hot (switch)
      11: enclosure too hot
      12: enclosure too hot (switch)
      13: low fuel
      14: low fuel (switch)
      15: low oil level
      19: speed signal lost
      20: oil pressure sensor open
      21: coolant sensor open
      22: oil temperature sensor open
      25: fuel sensor open
      26: overfrequency
      27: underfrequency
      28: overvoltage
      29: undervoltage
      30: overcurrent
      31: unbalanced current
      32: overload
      35: genset breaker did not close
      36: genset breaker did not open
      37: mains breaker did not close
      38: mains breaker did not open
      42: stopped by the engine controller
      43: engine controller lost
      44: low coolant
      46: emergency stop
      47: failed to start
      48: failed to stop
