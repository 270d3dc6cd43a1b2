// The clock and the recorder need each other: one stamps every record, and the other keeps what is learnt about the time.
import { Clock } from '../clock/clock.ts';
import { Recorder, type RecorderOptions } from './recorder.ts';

export interface Recording {
  clock: Clock;
  recorder: Recorder;
}

export interface RecordingOptions extends Omit<RecorderOptions, 'stamp'> {
  wallMs(): number;
  catchUp?(): void;
}

/** Begins an epoch, which is on disk after the caller's first commit. */
export function startRecording({ wallMs, catchUp, ...options }: RecordingOptions): Recording {
  const { bootId, monoMs, log } = options;
  const clock: Clock = new Clock({
    ...{ monoMs, wallMs, catchUp },
    onTrueTime: (time) => recorder.outbox?.catalogue.setTrueTime(bootId, time),
    onEvent(event): void {
      if (event.what === 'step') log.warn(`The system clock stepped by ${event.byMs} ms`);
      if (event.what === 'disputed')
        log.warn('Two sources disagree about the time, so readings are unsynced until a third decides');
      recorder.record('clock', event);
    },
  });
  const recorder = new Recorder({ ...options, stamp: (atMs) => clock.stamp(atMs) });
  clock.trueTime = recorder.outbox?.catalogue.trueTimeOf(bootId, clock.stamp().monoMs) ?? null;
  clock.notBeforeMs = recorder.outbox?.catalogue.lastAgreedMs(bootId) ?? 0;
  return { clock, recorder };
}
