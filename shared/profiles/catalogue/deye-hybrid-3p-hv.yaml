description: Deye and Sunsynk three-phase hybrid inverters, high-voltage battery
family: inverter
checked_on_hardware: false
sources:
  - davidrapan/ha-solarman
  - kellerza/sunsynk
  - Tinkerforge/esp32-firmware
  - evcc-io/evcc
notes:
  - The models with a 48 V battery have the same addresses and other scales.
  - "Output and grid power are left out: beyond 32 kW each needs a second register, which does not always match the first."
  - Only the first two solar inputs are read.
  - "Energy is left out: it counts in steps of 0.1 kWh before firmware 1098, and of 1 kWh from then on."
  - SOC, V_BATTERY and T_BATTERY are those of the first battery input.
points:
  - { name: VRMS_R, table: holding, address: 627, type: u16, scale: 0.1, unit: V }
  - { name: VRMS_S, table: holding, address: 628, type: u16, scale: 0.1, unit: V }
  - { name: VRMS_T, table: holding, address: 629, type: u16, scale: 0.1, unit: V }
  - { name: IRMS_R, table: holding, address: 630, type: i16, scale: 0.01, unit: A }
  - { name: IRMS_S, table: holding, address: 631, type: i16, scale: 0.01, unit: A }
  - { name: IRMS_T, table: holding, address: 632, type: i16, scale: 0.01, unit: A }
  - { name: FREQ, table: holding, address: 638, type: u16, scale: 0.01, unit: Hz, min: 0, max: 100 }
  - { name: P_DC_1, table: holding, address: 672, type: u16, scale: 10, unit: W }
  - { name: P_DC_2, table: holding, address: 673, type: u16, scale: 10, unit: W }
  - { name: V_DC_1, table: holding, address: 676, type: u16, scale: 0.1, unit: V }
  - { name: V_DC_2, table: holding, address: 678, type: u16, scale: 0.1, unit: V }
  - { name: I_DC_1, table: holding, address: 677, type: u16, scale: 0.1, unit: A }
  - { name: I_DC_2, table: holding, address: 679, type: u16, scale: 0.1, unit: A }
  - { name: SOC, table: holding, address: 588, type: u16, unit: "%", min: 0, max: 100 }
  - { name: P_BATTERY_1, table: holding, address: 590, type: i16, scale: -10, unit: W }
  - { name: P_BATTERY_2, table: holding, address: 595, type: i16, scale: -10, unit: W }
  - { name: V_BATTERY, table: holding, address: 587, type: u16, scale: 0.1, unit: V }
  - { name: T_BATTERY, table: holding, address: 586, type: i16, scale: 0.1, unit: °C, min: -60, max: 300, offset: -100 }
  - { name: TEMPERATURE, table: holding, address: 541, type: i16, scale: 0.1, unit: °C, min: -60, max: 300, offset: -100 }
  - { name: STATE, table: holding, address: 500, type: u16, states: { 0: standby, 1: self-test, 2: normal, 3: alarm, 4: fault } }
  - { name: SERIAL, table: holding, address: 3, type: string, registers: 5 }
