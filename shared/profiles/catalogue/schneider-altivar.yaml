description: Schneider Altivar ATV312, ATV320
family: drive
checked_on_hardware: false
sources:
  - timlaing/modbus_local_gateway, from the ATV312's communication variables manual
  - hilch/ac_invlib, for the same drives under the B&R name
  - theisth/SCHNEIDER-ATV320-MODBUS-RTU-GUI
notes:
  - Ships at 19200 8E1.
max_registers: 8
points:
  - { name: FREQ_OUT, table: holding, address: 3202, type: i16, scale: 0.1, unit: Hz }
  - { name: FREQ_REF, table: holding, address: 3203, type: i16, scale: 0.1, unit: Hz }
  - { name: I_MOTOR, table: holding, address: 3204, type: u16, scale: 0.1, unit: A }
  - { name: V_SUPPLY, table: holding, address: 3207, type: u16, scale: 0.1, unit: V }
  - { name: STATUS_WORD, table: holding, address: 3201, type: u16 }
  - { name: FAULTED, table: holding, address: 3201, bit: 3 }
  - name: LAST_FAULT
    table: holding
    address: 7121
    type: u16
    states:
      0: none
      3: wrong configuration
      4: invalid configuration
      5: Modbus lost
      6: internal link lost
      7: network card fault
      8: external fault
      9: overcurrent
      10: precharge fault
      16: drive too hot
      17: motor overload
      18: DC overvoltage
      19: supply overvoltage
      20: motor phase lost
      21: supply phase lost
      22: supply undervoltage
      23: motor short circuit
      24: overspeed
      25: tuning failed
      26: unknown rating
      30: EEPROM fault
      32: earth fault
      33: all motor phases lost
      34: CANopen lost
      35: brake control fault
