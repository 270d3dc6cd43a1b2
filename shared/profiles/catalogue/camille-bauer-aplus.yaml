description: Camille Bauer APLUS
family: meter
checked_on_hardware: false
sources:
  - Camille Bauer APLUS Modbus/TCP interface description
  - OpenEMS/openems
notes:
  - Energy comes by tariff, high (1) and low (2). The meter keeps no total.
  - Energy starts again at 0 after eight digits.
  - On a three-wire system the line-to-neutral voltages are not valid.
points:
  - { name: VRMS_R, table: holding, address: 101, type: f32, order: CDAB, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 103, type: f32, order: CDAB, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 105, type: f32, order: CDAB, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 117, type: f32, order: CDAB, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 119, type: f32, order: CDAB, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 121, type: f32, order: CDAB, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 133, type: f32, order: CDAB, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 141, type: f32, order: CDAB, unit: var, min: -1e10, max: 1e10 }
  - { name: PF_TOTAL, table: holding, address: 159, type: f32, order: CDAB, unit: "1", min: -1.01, max: 1.01 }
  - { name: FREQ, table: holding, address: 157, type: f32, order: CDAB, unit: Hz, min: 0, max: 1000 }
  - {
      name: E_IMPORT_1,
      table: holding,
      address: 1579,
      type: u32,
      order: CDAB,
      scale: 0.001,
      unit: kWh,
      counter: true,
      scale_factor: 1627,
    }
  - {
      name: E_EXPORT_1,
      table: holding,
      address: 1581,
      type: u32,
      order: CDAB,
      scale: 0.001,
      unit: kWh,
      counter: true,
      scale_factor: 1627,
    }
  - {
      name: E_IMPORT_2,
      table: holding,
      address: 1591,
      type: u32,
      order: CDAB,
      scale: 0.001,
      unit: kWh,
      counter: true,
      scale_factor: 1627,
    }
  - {
      name: E_EXPORT_2,
      table: holding,
      address: 1593,
      type: u32,
      order: CDAB,
      scale: 0.001,
      unit: kWh,
      counter: true,
      scale_factor: 1627,
    }
