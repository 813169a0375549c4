/**
 * Accepts clients on a plain port, on a TLS port, and over WebSockets that the HTTP server hands over. A stream's first
 * bytes say which of the two protocols it speaks. The code for TLS and for WebSocket is loaded on first use.
 */
import type { Runtime } from '../../../runtime/index.ts';
import type { Certificates } from './certificates.ts';
import type { CertificateFiles } from './pem.ts';

export { callerOf } from './caller.ts';
export { type ClientListener, listenForClients, type ListenOptions } from './listen.ts';
export type { OpenConnection } from './acceptor.ts';
export type { Certificates };

/** Loads the broker's TLS files, and watches them for changes. Rejects with a `SetupError` that names a bad file. */
export async function loadCertificates(
  files: CertificateFiles,
  runtime: Runtime,
  maxHandshakes: number,
): Promise<Certificates> {
  return (await import('./certificates.ts')).Certificates.load(files, runtime, maxHandshakes);
}
