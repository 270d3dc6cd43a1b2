description: Ziehl EFR4001IP energy flow relay
family: meter
checked_on_hardware: false
sources:
  - Ziehl EFR4001IP Modbus TCP communication protocol
  - OpenEMS/openems
notes:
  - Modbus must be switched on in its web page.
  - Export is left out, because the relay counts it downwards.
one_connection: true
points:
  - { name: VRMS_R, table: holding, address: 0xB0, type: i32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 0xB2, type: i32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 0xB4, type: i32, order: CDAB, scale: 0.1, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 0xB6, type: i32, order: CDAB, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 0xB8, type: i32, order: CDAB, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 0xBA, type: i32, order: CDAB, scale: 0.001, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 0xC2, type: i32, order: CDAB, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 0xD2, type: i32, order: CDAB, unit: var, min: -1e10, max: 1e10 }
  - { name: FREQ, table: holding, address: 0xDA, type: i32, order: CDAB, scale: 0.01, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 0x164, type: i32, order: CDAB, scale: 0.001, unit: kWh, counter: true, min: 0 }
