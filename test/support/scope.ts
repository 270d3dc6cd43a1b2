import { afterAll, onTestFinished } from 'vitest';
import { Scope } from '../../scripts/rigs/processes.ts';

/** A scope that closes when the running test ends. */
export function testScope() {
  const scope = new Scope();
  onTestFinished(() => scope.close());
  return scope;
}

/** A scope that closes after the enclosing suite or file. */
export function suiteScope() {
  const scope = new Scope();
  afterAll(() => scope.close());
  return scope;
}
