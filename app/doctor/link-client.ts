/** Dials a broker's link port for `oigy doctor` and `oigy join`, and explains a failure in an operator's words. */
import { once } from 'node:events';
import type { Socket } from 'node:net';
import {
  connectTo,
  messageOf,
  realClock,
  realRandom,
  type Runtime,
  SetupError,
  silentLog,
} from '../../runtime/index.ts';
import {
  OwnIdentityError,
  startLibp2pTransport,
  type Transport,
  type Contact,
} from '../../topology/index.ts';
import { type Address, formatAddress, parseLinkAddress, USUAL_PORTS } from '../settings/index.ts';

const CONNECT_MS = 5000;
/** The time for a whole exchange, which is up to nine round trips. */
const ANSWER_MS = 10_000;
/** A port that is slow to connect is on a slow link, and gets this many times its delay if that is longer. */
const ANSWER_DELAYS = 20;
/** A proxy hides the link's delay. */
const WEB_ANSWER_MS = 40_000;
const GREETING_MS = 5000;

const UNKNOWN_HOST = "this machine can't look that host name up: check its spelling, or use the IP address";
const CAUSES: Readonly<Record<string, string>> = {
  ENOTFOUND: UNKNOWN_HOST,
  EAI_AGAIN: UNKNOWN_HOST,
  ECONNREFUSED:
    'the machine is up, but nothing listens on that port: start its broker, with "listen" on 0.0.0.0 and that port',
  EHOSTUNREACH: 'no machine answers at that address: it is off or unplugged, or has another address now',
  ENETUNREACH: "this machine has no route to that network: check this machine's cable, address and gateway",
};
const NO_ANSWER = `no answer in ${CONNECT_MS / 1000} s: the machine is off, or a firewall drops TCP to that port`;

function causeOf(error: unknown): string | undefined {
  return CAUSES[(error as NodeJS.ErrnoException).code ?? ''];
}

const runtime: Runtime = { clock: realClock, random: realRandom, log: silentLog };

export class LinkClient {
  private readonly sockets = new Set<Socket>();

  private constructor(private readonly transport: Transport) {}

  static async start(identity: Buffer): Promise<LinkClient> {
    return new LinkClient(await startLibp2pTransport({ runtime, identity }));
  }

  get id(): string {
    return this.transport.id;
  }

  /** Rejects with an `OwnIdentityError`, or with a `SetupError` that names the step which failed. */
  async dial<Result>(address: string, act: (at: Contact) => Promise<Result>): Promise<Result> {
    const target = parseLinkAddress(address, USUAL_PORTS.listen);
    const patienceMs = target.scheme === undefined ? await this.patienceFor(target) : WEB_ANSWER_MS;
    try {
      return await act({ runtime, transport: this.transport, address, patienceMs });
    } catch (error) {
      if (error instanceof OwnIdentityError || error instanceof SetupError) throw error;
      if (target.scheme === undefined) throw new SetupError(await this.whatAnswers(target, messageOf(error)));
      throw new SetupError(causeOf(error) ?? `no broker answers there (${messageOf(error)})`);
    }
  }

  stop(): Promise<void> {
    for (const socket of this.sockets) socket.destroy();
    return this.transport.stop();
  }

  private async patienceFor(target: Address): Promise<number> {
    const startMs = runtime.clock.now();
    (await this.connect(target)).destroy();
    return Math.max(ANSWER_MS, ANSWER_DELAYS * Math.round((runtime.clock.now() - startMs) / 1000) * 1000);
  }

  private async connect(target: Address): Promise<Socket> {
    const signal = AbortSignal.timeout(CONNECT_MS);
    // A lookup can't be cancelled, so the time-out is awaited beside it.
    const timeOut = once(signal, 'abort').then(() => Promise.reject(new Error('timed out')));
    const socket = await Promise.race([connectTo(target, signal), timeOut]).catch((error: unknown) => {
      throw new SetupError(
        signal.aborted ? NO_ANSWER : (causeOf(error) ?? `can't connect (${messageOf(error)})`),
      );
    });
    this.sockets.add(socket);
    return socket;
  }

  /** Finds out what listens on a port that takes no links over TCP. AMQP and HTTP ports both answer an HTTP request. */
  private async whatAnswers(target: Address, failure: string): Promise<string> {
    const socket = await this.connect(target);
    socket.write('HEAD / HTTP/1.0\r\n\r\n');
    const greeting = await Promise.race([
      once(socket, 'data', { signal: AbortSignal.timeout(GREETING_MS) }).then(([bytes]) => String(bytes)),
      once(socket, 'close').then(() => ''),
    ]).catch(() => undefined);
    socket.destroy();
    const plain = formatAddress(target);
    if (greeting?.startsWith('HTTP/1.1 426')) return `that port takes WebSockets: write ws://${plain}`;
    const protocol = greeting?.slice(0, 4);
    if (protocol === 'AMQP' || protocol === 'HTTP')
      return `that port speaks ${protocol}: give the broker's "listen" port, usually ${USUAL_PORTS.listen}`;
    // A TLS port hangs up on plain text.
    const hint =
      greeting === undefined ? '' : `. If its broker listens there with wss://, write wss://${plain}`;
    return `the port is open, but no broker answers there (${failure}): it is frozen, or another program${hint}`;
  }
}
