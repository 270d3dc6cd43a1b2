/** Goes through a gateway's tokens while they are refused: at once the first time, and after that one at each attempt. */
export class Candidates {
  readonly #refused = new Set<string>();
  #hasRunOut = false;

  pick(tokens: string[]): string {
    const untried = tokens.find((token) => !this.#refused.has(token));
    if (untried === undefined) this.#refused.clear();
    return untried ?? (tokens[0] as string);
  }

  /** Returns whether to try another at once. */
  refused(token: string, tokens: string[]): boolean {
    this.#refused.add(token);
    this.#hasRunOut ||= tokens.every((other) => this.#refused.has(other));
    return !this.#hasRunOut;
  }

  accepted(): void {
    this.#refused.clear();
    this.#hasRunOut = false;
  }
}
