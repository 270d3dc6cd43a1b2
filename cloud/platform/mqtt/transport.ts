/** How the cloud reaches gateways: through its own broker, or through someone else's. */
export interface Transport {
  /** Best effort. Whatever matters is acknowledged or repeated by the layers above. */
  send(gateway: string, payload: Buffer): void;
  /** Whether `send` from this process could reach the gateway now. */
  reaches(gateway: string): boolean;
  /** Ends the gateway's connections to this process. */
  disconnect(gateway: string): void;
  isReady(): boolean;
  close(): Promise<void>;
}

export interface TlsIdentity {
  cert: string;
  key: string;
}
