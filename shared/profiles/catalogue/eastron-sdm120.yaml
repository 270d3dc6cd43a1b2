description: Eastron SDM120, single phase
family: meter
checked_on_hardware: false
sources:
  - Eastron SDM120 Modbus protocol
  - volkszaehler/mbmd
  - reaper7/SDM_Energy_Meter
notes:
  - Ships as unit 1 at 2400 or 9600 8N1, depending on the edition.
  - The SDM120CT is not covered.
max_registers: 60 # some editions of the documents allow 80
even_only: true
pause: 60ms # Eastron's protocol asks for this silence before a request
identify: { address: 0xFC02, codes: [0x0020] }
points:
  - { name: VRMS_R, table: input, address: 0, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 6, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 12, type: f32, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: input, address: 24, type: f32, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 30, type: f32, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: input, address: 70, type: f32, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: input, address: 72, type: f32, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: input, address: 74, type: f32, unit: kWh, counter: true, min: 0 }
