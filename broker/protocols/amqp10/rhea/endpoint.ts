/** Runs rhea's SASL, open, close and heartbeats on a stand-in socket, which is fed only checked frames. */
import { EventEmitter } from 'node:events';
import rhea from 'rhea';
import { values } from '../../../codec/amqp10/index.ts';
import type { AmqpError } from '../errors.ts';
import { type Frame, FrameType } from '../frame-reader.ts';
import { MAX_CHANNEL, MAX_FRAME_BYTES } from '../limits.ts';
import { bytesForRhea, errorFields } from './control.ts';

const HEARTBEAT = Buffer.from([0, 0, 0, 8, 2, 0, 0, 0]);
const IDLE_FIELD = 4;
/** Node would fire a longer timer at once, and rhea would then send heartbeats without a pause. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Checks a client's SASL response. True accepts it, false refuses it, and undefined asks the client for a response. */
export type Mechanism = (response: Buffer | undefined) => Promise<boolean | undefined>;

interface Open {
  readonly hostname: string | undefined;
  readonly maxFrameBytes: number;
  readonly idleTimeoutMs: number;
}

export interface FailoverServer {
  readonly host: string;
  readonly port: number;
}

export interface EndpointOwner {
  write(bytes: Buffer): void;
  /** rhea has given the connection up, with an error of its own if it met one. */
  ended(error: unknown): void;
}

interface EndpointSettings {
  readonly node: string;
  readonly properties: Record<string, string>;
  readonly capabilities: readonly string[];
  readonly idleTimeoutMs: number;
  /** Undefined for a connection without a SASL layer. */
  readonly mechanisms: Record<string, Mechanism> | undefined;
}

interface RheaConnection extends EventEmitter {
  readonly hostname: string | null | undefined;
  readonly max_frame_size: number | null | undefined;
  readonly idle_time_out: number | null | undefined;
  readonly local: { readonly open: { properties: Record<string, unknown> } };
  accept(socket: EventEmitter): void;
  open(): void;
  close(error: unknown): void;
  /** Writes rhea's pending frames now. rhea would leave them to the next tick, behind the broker's own frames. */
  _process(): void;
}

export class RheaEndpoint {
  private readonly socket: EventEmitter;
  private readonly connection: RheaConnection;

  constructor(settings: EndpointSettings, owner: EndpointOwner) {
    const container = rhea.create_container({ id: settings.node });
    container.sasl_server_mechanisms = rheaMechanisms(settings.mechanisms ?? {});
    // Without a listener, each of these would be printed or would end the process.
    for (const event of ['error', 'protocol_error']) container.on(event, (error) => owner.ended(error));
    for (const event of ['connection_error', 'disconnected']) container.on(event, () => {});
    const options = {
      reconnect: false,
      require_sasl: true,
      disable_sasl: true,
      max_frame_size: MAX_FRAME_BYTES,
      channel_max: MAX_CHANNEL,
      idle_time_out: settings.idleTimeoutMs / 2,
      offered_capabilities: settings.capabilities,
      properties: settings.properties,
    };
    this.connection = container.create_connection(options as never) as unknown as RheaConnection;
    this.socket = Object.assign(new EventEmitter(), {
      write: (bytes: Buffer) => owner.write(bytes),
      end: () => owner.ended(undefined),
    });
    this.connection.accept(this.socket);
  }

  header(bytes: Buffer): void {
    this.socket.emit('data', bytes);
  }

  sasl(frame: Frame): void {
    this.socket.emit('data', bytesForRhea(frame, FrameType.sasl));
  }

  /** Adds the other brokers' addresses to the properties of the broker's `open`, so call it before `open`. */
  offerFailover(servers: readonly FailoverServer[]): void {
    if (servers.length === 0) return;
    const { types } = rhea;
    const list = servers.map(({ host, port }) =>
      types.wrap_symbolic_map({ 'network-host': host, port: types.wrap_int(port) }),
    );
    const { open } = this.connection.local;
    open.properties = { ...open.properties, 'failover-server-list': list };
  }

  /** Answers the client's `open`, and returns what it asked for. */
  open(frame: Frame): Open {
    const idleMs = values.uint(Math.min(frame.uint(IDLE_FIELD) ?? 0, LONGEST_TIMER_MS));
    const fields = frame.fields.map((field, index) => (index === IDLE_FIELD ? idleMs : field));
    this.socket.emit('data', bytesForRhea({ channel: 0, code: frame.code, fields }, FrameType.amqp));
    this.connection._process();
    const { hostname, max_frame_size, idle_time_out } = this.connection;
    return {
      hostname: hostname ?? undefined,
      maxFrameBytes: max_frame_size ?? Infinity,
      idleTimeoutMs: idle_time_out ?? 0,
    };
  }

  /** Resets rhea's idle timer with a heartbeat, since rhea doesn't see most of the client's frames. */
  heardFromClient(): void {
    this.socket.emit('data', HEARTBEAT);
  }

  /** Writes `close`, after an `open` if none has gone yet. */
  close(error: AmqpError | undefined): void {
    this.connection.open();
    this.connection.close(errorFields(error));
    this.connection._process();
  }

  /** Stops rhea's timers. Call it a turn after the last of the other calls: rhea's next tick may set them again. */
  dispose(): void {
    this.socket.emit('end');
  }
}

function rheaMechanisms(mechanisms: Record<string, Mechanism>): Record<string, unknown> {
  // The table has no prototype, because rhea looks the client's choice up in it, and that might be `constructor`.
  const table: Record<string, unknown> = Object.create(null);
  for (const [name, check] of Object.entries(mechanisms)) {
    const step = async (response: Buffer | null | undefined): Promise<Buffer> => {
      exchange.outcome = await check(response ?? undefined);
      return Buffer.alloc(0);
    };
    const exchange = { outcome: undefined as boolean | undefined, start: step, step };
    table[name] = () => exchange;
  }
  return table;
}
