/** Dials a broker's link port for `oigy doctor` and `oigy join`, and explains a failure in an operator's words. */
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import {
  dialOptions,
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
import { parseRemoteAddress, USUAL_PORTS } from '../settings/index.ts';

const CONNECT_MS = 5000;
const ANSWER_MS = 10_000;
const GREETING_MS = 5000;

const UNKNOWN_HOST = "this machine can't look that host name up: check its spelling, or use the IP address";
const CAUSES: Readonly<Record<string, string>> = {
  ENOTFOUND: UNKNOWN_HOST,
  EAI_AGAIN: UNKNOWN_HOST,
  ECONNREFUSED:
    'the machine is up, but nothing listens on that port: start its broker, with "listen" on 0.0.0.0 and that port',
  EHOSTUNREACH: 'no machine answers at that address: it is off or unplugged, or has another address now',
  ENETUNREACH: "this machine has no route to that network: check this machine's cable, address and gateway",
  ABORT_ERR: `no answer in ${CONNECT_MS / 1000} s: the machine is off, or a firewall drops TCP to that port`,
};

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
    (await this.connect(address)).destroy();
    try {
      return await act({ runtime, transport: this.transport, address, patienceMs: ANSWER_MS });
    } catch (error) {
      if (error instanceof OwnIdentityError) throw error;
      throw new SetupError(await this.whatAnswers(address, messageOf(error)));
    }
  }

  stop(): Promise<void> {
    for (const socket of this.sockets) socket.destroy();
    return this.transport.stop();
  }

  private async connect(address: string): Promise<Socket> {
    const target = parseRemoteAddress(address, USUAL_PORTS.listen);
    const signal = AbortSignal.timeout(CONNECT_MS);
    const socket = connect({ ...target, ...dialOptions(target.port, signal) }).on('error', () => {});
    this.sockets.add(socket);
    try {
      await once(socket, 'connect', { signal });
      return socket;
    } catch (error) {
      socket.destroy();
      const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''];
      throw new SetupError(cause ?? `can't connect (${messageOf(error)})`);
    }
  }

  /** Finds out what listens on a port that isn't a link port. AMQP and HTTP ports both answer an HTTP request. */
  private async whatAnswers(address: string, failure: string): Promise<string> {
    const socket = await this.connect(address);
    socket.write('HEAD / HTTP/1.0\r\n\r\n');
    const greeting = await once(socket, 'data', { signal: AbortSignal.timeout(GREETING_MS) }).then(
      ([bytes]) => (bytes as Buffer).toString('latin1', 0, 4),
      () => '',
    );
    socket.destroy();
    if (greeting === 'AMQP' || greeting === 'HTTP')
      return `that port speaks ${greeting}: give the broker's "listen" port, usually ${USUAL_PORTS.listen}`;
    return `the port is open, but no broker answers there (${failure}): it is frozen, or another program`;
  }
}
