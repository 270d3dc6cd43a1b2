description: ABB ACS550, ACH550, ACS510
family: drive
checked_on_hardware: false
sources:
  - ABB ACS550, ACH550 and ACS510 user manuals, embedded fieldbus and fault list (excerpts)
  - bradmohr/DriveRemote, for the resolutions
  - eriknyquist/modbus, for the resolutions
notes:
  - The status word needs an ABB Drives control profile in parameter 5305, not the DCU profile.
  - Ships as unit 1 at 9600 baud. Modbus must be chosen in parameter 9802.
max_gap: 0 # an address without a parameter is refused
points:
  - { name: FREQ_OUT, table: holding, address: 102, type: i16, scale: 0.1, unit: Hz }
  - { name: SPEED, table: holding, address: 101, type: i16, unit: rpm }
  - { name: V_MOTOR, table: holding, address: 108, type: u16, unit: V }
  - { name: I_MOTOR, table: holding, address: 103, type: u16, scale: 0.1, unit: A }
  - { name: P_MOTOR, table: holding, address: 105, type: i16, scale: 100, unit: W }
  - { name: V_DC_BUS, table: holding, address: 106, type: u16, unit: V }
  - { name: STATUS_WORD, table: holding, address: 3, type: u16 }
  - { name: RUNNING, table: holding, address: 3, bit: 2 }
  - { name: FAULTED, table: holding, address: 3, bit: 3 }
  - name: LAST_FAULT
    table: holding
    address: 400
    type: u16
    states:
      0: none
      1: overcurrent
      2: DC overvoltage
      3: drive too hot
      4: short circuit
      6: DC undervoltage
      7: analogue input 1 lost
      8: analogue input 2 lost
      9: motor too hot
      10: panel lost
      12: motor stalled
      14: external fault 1
      15: external fault 2
      16: earth fault
      22: supply phase lost
      24: overspeed
