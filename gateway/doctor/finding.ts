import { formatTable } from '../../shared/text/table.ts';

export interface Finding {
  check: string;
  level: 'ok' | 'warning' | 'problem';
  message: string;
  /** Null only when all is well. */
  remedy: string | null;
}

export function ok(check: string, message: string): Finding {
  return { check, level: 'ok', message, remedy: null };
}

export function warning(check: string, message: string, remedy: string): Finding {
  return { check, level: 'warning', message, remedy };
}

export function problem(check: string, message: string, remedy: string): Finding {
  return { check, level: 'problem', message, remedy };
}

export function isHealthy(findings: Finding[]): boolean {
  return findings.every(({ level }) => level !== 'problem');
}

export function formatFindings(findings: Finding[]): string {
  const rows = findings.flatMap(({ level, check, message, remedy }) => [
    ...message
      .split('\n')
      .map((line, index) => (index === 0 ? [level === 'ok' ? level : level.toUpperCase(), check, line] : ['', '', line])),
    ...(remedy ? [['', '', `-> ${remedy}`]] : []),
  ]);
  return formatTable(rows);
}
