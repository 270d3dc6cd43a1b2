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
