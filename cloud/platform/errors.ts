/** Status 404 over HTTP, and 1 from the CLI. A UsageError is 400 and 2. */
export class NotFound extends Error {}
