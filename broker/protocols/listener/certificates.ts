import { stat } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { createServer, type SecureContextOptions, type Server, type TLSSocket } from 'node:tls';
import { PendingConnections, messageOf, type Runtime, type Timer } from '../../../runtime/index.ts';
import { type CertificateFiles, type Credentials, readCredentials, readIdentity } from './pem.ts';

/** The files are polled, because a file watcher misses a rename over a file, and a symbolic link that is changed. */
const POLL_MS = 2000;
/** How long a TLS handshake may take in all. Node's own limit counts only silence. */
const HANDSHAKE_MS = 10_000;
const WARNING_INTERVAL_MS = 10_000;

/** Identifies a connection by its two ends, which are the same for a socket and for the TLS socket on top of it. */
function endsOf({ remoteAddress, remotePort, localAddress, localPort }: Socket): string {
  return `${remoteAddress} ${remotePort} ${localAddress} ${localPort}`;
}

/** Returns a text that changes whenever any of the files does. */
async function stampOf(files: CertificateFiles): Promise<string> {
  const paths = 'issued' in files ? [] : [files.cert, files.key];
  if (files.ca !== undefined) paths.push(files.ca);
  const stats = await Promise.all(paths.map((path) => stat(path).catch(() => undefined)));
  return stats.map((each) => `${each?.ino} ${each?.size} ${each?.mtimeMs} ${each?.ctimeMs}`).join();
}

/**
 * The broker's side of TLS on all its ports. It runs handshakes, within limits on their number and time, and reloads
 * the certificate when its files change. New connections get the new certificate, and open ones are left alone.
 */
export class Certificates {
  private readonly servers: Server[] = [];
  private readonly handshakes = new Map<string, { readonly socket: Socket; readonly deadline: Timer }>();
  private readonly waiting: PendingConnections<string>;
  private reading: Promise<void> = Promise.resolve();
  private timer: Timer;
  private stopped = false;
  private warnedAt = Number.NEGATIVE_INFINITY;

  static async load(files: CertificateFiles, runtime: Runtime, maxHandshakes: number): Promise<Certificates> {
    const stamp = await stampOf(files);
    return new Certificates(files, runtime, maxHandshakes, stamp, await readCredentials(files));
  }

  private constructor(
    private readonly files: CertificateFiles,
    private readonly runtime: Runtime,
    private readonly maxHandshakes: number,
    private stamp: string,
    private credentials: Credentials,
  ) {
    this.waiting = new PendingConnections(runtime.clock);
    this.timer = runtime.clock.after(POLL_MS, () => void this.poll());
    this.logCertificate('loaded the TLS certificate');
  }

  /** The present certificate and key, for a port that runs its own handshakes. A new certificate is a new object. */
  get context(): SecureContextOptions {
    return this.credentials.context;
  }

  /** Returns the function that takes a port's new sockets. `accept` gets those that finish their handshake. */
  secure(
    { asksForCertificate }: { readonly asksForCertificate: boolean },
    accept: (socket: TLSSocket, certifiedName: string | undefined) => void,
  ): (socket: Socket) => void {
    // A client without a valid certificate isn't rejected, since it may still log in with a password.
    const requestCert = asksForCertificate && this.files.ca !== undefined;
    const options = { ...this.credentials.context, requestCert, rejectUnauthorized: false };
    const server = createServer(options, (socket) => {
      if (!this.endHandshake(endsOf(socket))) return void socket.destroy();
      // Renegotiation could change the certificate after the login, and costs the broker more than the client.
      socket.disableRenegotiation();
      accept(socket, this.certifiedName(socket));
    });
    server.on('tlsClientError', (error: NodeJS.ErrnoException, socket) => {
      // A reset isn't logged, because health checks connect and hang up.
      if (error.code !== 'ECONNRESET')
        this.logProblem(socket, error.code ?? error.message, 'a TLS handshake failed');
      socket.destroy();
    });
    this.servers.push(server);
    return (socket) => this.beginHandshake(server, socket);
  }

  /** Reads the files again. It never rejects: if they are bad, the old certificate stays in use. */
  reload(): Promise<void> {
    this.reading = this.reading.then(async () => {
      try {
        this.stamp = await stampOf(this.files);
        this.use(await readCredentials(this.files));
        this.logCertificate('reloaded the TLS certificate');
      } catch (error) {
        this.runtime.log.error({ reason: messageOf(error) }, 'keeping the old TLS certificate');
      }
    });
    return this.reading;
  }

  /** Starts using a newly issued certificate. The `tls-ca` file isn't read again, so a bad one can't prevent this. */
  renew(): void {
    this.reading = this.reading.then(async () => {
      const { context, certificate } = await readIdentity(this.files);
      this.use({ context: { ...this.credentials.context, ...context }, certificate });
    });
  }

  stop(): void {
    this.stopped = true;
    this.timer.cancel();
    for (const ends of this.handshakes.keys()) this.dropHandshake(ends);
  }

  private use(credentials: Credentials): void {
    this.credentials = credentials;
    for (const server of this.servers) server.setSecureContext(credentials.context);
  }

  private async poll(): Promise<void> {
    if ((await stampOf(this.files)) !== this.stamp) await this.reload();
    if (!this.stopped) this.timer = this.runtime.clock.after(POLL_MS, () => void this.poll());
  }

  private beginHandshake(server: Server, socket: Socket): void {
    const ends = endsOf(socket);
    socket.on('error', () => {});
    if (this.handshakes.size >= this.maxHandshakes) this.dropHandshake(this.waiting.takeOldest());
    if (this.stopped || this.handshakes.size >= this.maxHandshakes || this.handshakes.has(ends))
      return void socket.destroy();
    const deadline = this.runtime.clock.after(HANDSHAKE_MS, () => socket.destroy());
    this.handshakes.set(ends, { socket, deadline });
    this.waiting.enter(ends);
    socket.on('close', () => {
      if (this.handshakes.get(ends)?.socket === socket) this.endHandshake(ends);
    });
    server.emit('connection', socket);
  }

  private dropHandshake(ends: string | undefined): void {
    if (ends === undefined) return;
    this.handshakes.get(ends)?.socket.destroy();
    this.endHandshake(ends);
  }

  private endHandshake(ends: string): boolean {
    this.waiting.leave(ends);
    this.handshakes.get(ends)?.deadline.cancel();
    return this.handshakes.delete(ends);
  }

  private certifiedName(socket: TLSSocket): string | undefined {
    const { subject, raw } = socket.getPeerCertificate() ?? {};
    if (raw === undefined) return undefined;
    // Node gives an array if the certificate has several common names.
    const name: unknown = subject?.CN;
    if (socket.authorized && typeof name === 'string') return name;
    const reason = socket.authorized ? 'it must have one common name' : String(socket.authorizationError);
    this.logProblem(socket, reason, "ignoring a client's certificate");
    return undefined;
  }

  private logCertificate(text: string): void {
    const { subject, validTo } = this.credentials.certificate;
    this.runtime.log.info({ subject, validTo }, text);
  }

  private logProblem(socket: Socket, reason: string, text: string): void {
    const { clock, log } = this.runtime;
    const isDue = clock.now() - this.warnedAt >= WARNING_INTERVAL_MS;
    if (isDue) this.warnedAt = clock.now();
    log[isDue ? 'warn' : 'debug']({ client: socket.remoteAddress, reason }, text);
  }
}
