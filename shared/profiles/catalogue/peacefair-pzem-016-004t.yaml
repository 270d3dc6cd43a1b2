description: Peacefair PZEM-016 and PZEM-004T v3, single phase
family: meter
checked_on_hardware: false
sources:
  - ESPHome pzemac component
  - mandulaj/PZEM-004T-v30
  - wb-mqtt-serial PZEM-016 template
  - Peacefair PZEM-016 and PZEM-004T manuals
notes:
  - Speaks 9600 8N1. Unit 248 reaches any one of them, so use it only with a single meter on the bus.
  - Energy ends at 9999.99 kWh and can be reset, so expect it to step back.
points:
  - { name: VRMS_R, table: input, address: 0, type: u16, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: input, address: 1, type: u32, order: CDAB, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: input, address: 3, type: u32, order: CDAB, scale: 0.1, unit: W, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: input, address: 8, type: u16, scale: 0.01, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: input, address: 7, type: u16, scale: 0.1, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: input, address: 5, type: u32, order: CDAB, scale: 0.001, unit: kWh, counter: true, min: 0 }
