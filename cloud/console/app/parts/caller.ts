import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Caller } from '../answers.ts';

export const CallerContext = createContext<Caller | undefined>(undefined);

/** Decides only what is offered. The API checks the role itself. */
export function useMayOperate(): boolean {
  const role = useContext(CallerContext)?.role;
  return role === 'operator' || role === 'admin';
}
