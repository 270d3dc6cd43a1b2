/** The environment that gives one process a wrong date, such as `-40d`. The machine's clock is never set. */
export function wrongClock(offset: string): NodeJS.ProcessEnv {
  // The dynamic loader fills in $LIB.
  return { LD_PRELOAD: '/usr/$LIB/faketime/libfaketimeMT.so.1', FAKETIME: offset, FAKETIME_DONT_FAKE_MONOTONIC: '1' };
}
