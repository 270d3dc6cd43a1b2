description: Eastron SDM630, three phase
family: meter
checked_on_hardware: false
sources:
  - Eastron SDM630 Modbus protocol
  - volkszaehler/mbmd
  - reaper7/SDM_Energy_Meter
notes:
  - Ships as unit 1 at 9600 8N1. Early units report model code 0.
  - On a three-wire system the line-to-neutral voltages are not valid.
  - The sign of the power factor means current direction or capacitive load, depending on the edition.
  - Some editions can be set to MWh or to reversed word order; this profile needs the factory settings.
  - The SDM630MCT is not covered.
max_registers: 60 # some editions of the documents allow 80
even_only: true
pause: 60ms # Eastron's protocol asks for this silence before a request
identify: { address: 0xFC02, codes: [0x0070] }
points:
  - { name: VRMS_R, table: input, address: 0, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: input, address: 2, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: input, address: 4, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 6, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: input, address: 8, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: input, address: 10, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 52, type: f32, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: input, address: 60, type: f32, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 62, type: f32, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: input, address: 70, type: f32, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: input, address: 72, type: f32, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: input, address: 74, type: f32, unit: kWh, counter: true, min: 0 }
