description: Schneider EasyLogic PM2000 series
family: meter
checked_on_hardware: false
sources:
  - Schneider PM2xxx register list v1001
  - patthananb/PM2230
  - aonperm/rpi4b--schneider--metsepm2230--influxdb
  - SolarNetwork/solarnetwork-node (a related series)
notes:
  - The documents say even parity; one owner found 9600 8N1.
  - The power factor is unfolded from Schneider's four-quadrant form; it does not tell leading from lagging.
  - The CT ratio is set in the meter; values are taken to be primary-side, as other drivers take them.
not_available: min
max_registers: 64 # no limit is documented; other drivers read this many
identify: { address: 49, registers: 20, text: [PM2] }
points:
  - { name: VRMS_R, table: holding, address: 3027, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 3029, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 3031, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 2999, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 3001, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 3003, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 3059, type: f32, scale: 1000, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 3067, type: f32, scale: 1000, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 3083, type: pf4q, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 3109, type: f32, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 3203, type: i64, scale: 0.001, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: holding, address: 3207, type: i64, scale: 0.001, unit: kWh, counter: true, min: 0 }
