description: Janitza UMG 96RM
family: meter
checked_on_hardware: false
sources:
  - Janitza UMG 96RM address list
  - OpenEMS/openems
  - Tinkerforge/esp32-firmware
notes:
  - Ships as unit 1 at 115200 baud without parity.
  - Energy is a float32 in Wh, so it loses single watt-hours above 16.8 MWh.
  - Q_TOTAL is for the fundamental only, positive when inductive. This block has no total power factor.
  - The floats are taken to include the CT ratio set in the meter.
points:
  - { name: VRMS_R, table: holding, address: 19000, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_S, table: holding, address: 19002, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: VRMS_T, table: holding, address: 19004, type: f32, unit: V, min: 0, max: 1e6 }
  - { name: IRMS_R, table: holding, address: 19012, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_S, table: holding, address: 19014, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: IRMS_T, table: holding, address: 19016, type: f32, unit: A, min: -1e6, max: 1e6 }
  - { name: P_TOTAL, table: holding, address: 19026, type: f32, unit: W, min: -1e10, max: 1e10 }
  - { name: Q_TOTAL, table: holding, address: 19042, type: f32, unit: var, min: -1e10, max: 1e10 }
  - { name: FREQ, table: holding, address: 19050, type: f32, unit: Hz, min: 0, max: 1000 }
  - { name: E_IMPORT, table: holding, address: 19068, type: f32, scale: 0.001, unit: kWh, counter: true, min: 0 }
  - { name: E_EXPORT, table: holding, address: 19076, type: f32, scale: 0.001, unit: kWh, counter: true, min: 0 }
