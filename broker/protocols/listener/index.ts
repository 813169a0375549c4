/**
 * The ways in for clients: a plain port, a TLS port, and WebSockets that the HTTP server hands over. A stream's
 * first bytes say which of the two protocols it speaks. TLS and WebSocket are loaded on first use.
 */
import type { Runtime } from '../../../runtime/index.ts';
import type { Certificates } from './certificates.ts';
import type { CertificateFiles } from './pem.ts';

export { callerOf } from './caller.ts';
export { type ClientListener, listenForClients, type ListenOptions } from './listen.ts';
export type { OpenConnection } from './acceptor.ts';
export type { Certificates };

/** Rejects with a `SetupError` that names the file at fault. */
export async function loadCertificates(
  files: CertificateFiles,
  runtime: Runtime,
  maxHandshakes: number,
): Promise<Certificates> {
  return (await import('./certificates.ts')).Certificates.load(files, runtime, maxHandshakes);
}
