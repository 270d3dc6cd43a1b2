// Keeps the last lines of the log across a crash or a restart. The card is written only as the process ends.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Log, RECENT_LINES } from '../../shared/log.ts';

const pathIn = (dataDir: string): string => join(dataDir, 'last.log');

export function readSavedLog(dataDir: string): string[] {
  try {
    return readFileSync(pathIn(dataDir), 'utf8').split('\n').filter(Boolean);
  } catch {
    return [];
  }
}

export function saveLogAtExit(log: Log, dataDir: () => string): void {
  process.on('uncaughtExceptionMonitor', (error) => log.error(`Crashed: ${error?.stack ?? error}`));
  process.on('exit', () => {
    const lines = [...readSavedLog(dataDir()), ...(log.recent ?? [])].slice(-RECENT_LINES);
    try {
      writeFileSync(pathIn(dataDir()), `${lines.join('\n')}\n`, { mode: 0o640 });
    } catch {
      // A full or failing disk.
    }
  });
}
