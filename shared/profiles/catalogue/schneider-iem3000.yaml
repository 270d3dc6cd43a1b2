description: Schneider iEM3000 series (iEM3x50, iEM3x55)
family: meter
checked_on_hardware: false
sources:
  - volkszaehler/mbmd
  - Tasmota, xnrg_16_iem3000.ino
  - altibiz/pidgeon
  - htvekov/iem3155_esphome
  - AGG Software register tables
  - Schneider iEM3000 manual DOCA0005EN-04
notes:
  - Ships as unit 1 at 19200 8E1.
  - The iEM3150, 3250 and 3350 have no Q_TOTAL and no E_EXPORT.
  - The power factor is unfolded from Schneider's four-quadrant form; it does not tell leading from lagging.
  - The CT ratio is set in the meter; values are taken to be primary-side, as other drivers take them.
not_available: min
max_registers: 64 # no limit is documented; other drivers read this many
identify: { address: 49, registers: 20, text: [iEM3] }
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
