import type { Runtime } from '../../../runtime/index.ts';
import {
  type Alarm,
  BrokerError,
  type Caller,
  type Client,
  type Core,
  introduction,
  type User,
} from '../../core/index.ts';
import { type Field, type Table, type WireReader, writeTable } from '../../codec/amqp091/index.ts';
import { ProtocolError, unexpectedMethod } from './errors.ts';
import type { FrameWriter } from './frame-writer.ts';
import { HEARTBEAT_SECONDS, MAX_CHANNELS, MAX_FRAME_BYTES, MIN_FRAME_BYTES } from './limits.ts';
import { decode, encode, Method } from './methods.ts';
import { credentialsOf, EXTERNAL, mechanismNames } from './sasl.ts';

export interface ServeOptions {
  readonly runtime: Runtime;
  readonly core: Core;
  readonly caller: Caller;
  readonly alarm?: Alarm;
  /** How long a delivery may stay unacknowledged, unless its queue says. 0 or absent: for ever. */
  readonly consumerTimeoutMs?: number | undefined;
  /** This broker's name and version, as clients are told. */
  readonly node: string;
  readonly version: string;
}

/** What client and broker have settled on when the connection opens. */
export interface Agreement {
  readonly client: Client;
  readonly properties: Buffer;
  readonly cancelNotify: boolean;
  readonly blockedNotify: boolean;
  readonly alarm: Alarm | undefined;
  readonly consumerTimeoutMs: number | undefined;
  readonly maxChannels: number;
  readonly maxFrameBytes: number;
  /** 0: none. */
  readonly heartbeatSeconds: number;
}

const CAPABILITIES = [
  'publisher_confirms',
  'exchange_exchange_bindings',
  'basic.nack',
  'consumer_cancel_notify',
  'connection.blocked',
  'consumer_priorities',
  'authentication_failure_close',
  'per_consumer_qos',
  'direct_reply_to',
];

/** From `connection.start` to `connection.open-ok`. */
export class Handshake {
  /** Set when a login was refused to a client that expects the socket just to close. */
  silent = false;

  private expected: number = Method.connectionStartOk;
  private user: User | undefined = undefined;
  private properties: Buffer = Buffer.alloc(0);
  private cancelNotify = false;
  private blockedNotify = false;
  private tuning = { maxChannels: 0, maxFrameBytes: 0, heartbeatSeconds: 0 };

  constructor(
    private readonly options: ServeOptions,
    private readonly writer: FrameWriter,
  ) {}

  start(): void {
    const start = encode(Method.connectionStart).u8(0).u8(9);
    writeTable(start, serverProperties(this.options));
    const mechanisms = mechanismNames(this.options.caller.certifiedName !== undefined);
    start.longBytes(Buffer.from(mechanisms)).longBytes(Buffer.from('en_US'));
    this.writer.method(0, start);
  }

  /** After a promise, the next method has to wait for it. An agreement ends the handshake. */
  receive(method: number, args: WireReader): Promise<void> | Agreement | undefined {
    if (method !== this.expected) throw unexpectedMethod(method, 'during the handshake');
    if (this.user === undefined) return this.login(args);
    if (method === Method.connectionOpen) return this.open(this.user, args);
    this.tune(args);
    return undefined;
  }

  private async login(args: WireReader): Promise<void> {
    const [properties, mechanism, response] = decode(args, 'table', 'text', 'bytes', 'text');
    this.cancelNotify = hasCapability(properties, 'consumer_cancel_notify');
    this.blockedNotify = hasCapability(properties, 'connection.blocked');
    const { core, caller } = this.options;
    try {
      this.user = await (mechanism === EXTERNAL
        ? core.loginCertified(caller)
        : core.login(...credentialsOf(mechanism, response), caller));
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      this.silent = !hasCapability(properties, 'authentication_failure_close');
      throw new ProtocolError(
        error.kind,
        `Login was refused using authentication mechanism ${mechanism}: ${error.message}`,
      );
    }
    this.properties = introduction(properties);
    this.expected = Method.connectionTuneOk;
    const tune = encode(Method.connectionTune).u16(MAX_CHANNELS).u32(MAX_FRAME_BYTES);
    this.writer.method(0, tune.u16(HEARTBEAT_SECONDS));
  }

  private tune(args: WireReader): void {
    const [maxChannels, maxFrameBytes, heartbeatSeconds] = decode(args, 'u16', 'u32', 'u16');
    checkTuned('channel_max', maxChannels, 1, MAX_CHANNELS);
    checkTuned('frame_max', maxFrameBytes, MIN_FRAME_BYTES, MAX_FRAME_BYTES);
    this.tuning = { maxChannels, maxFrameBytes, heartbeatSeconds };
    this.expected = Method.connectionOpen;
  }

  private open(user: User, args: WireReader): Agreement {
    const [vhost] = decode(args, 'text', 'text', 'flags');
    const client = this.options.core.connect(user, vhost);
    this.writer.method(0, encode(Method.connectionOpenOk).shortText(''));
    const { properties, cancelNotify, blockedNotify } = this;
    const { alarm, consumerTimeoutMs } = this.options;
    return { client, properties, cancelNotify, blockedNotify, alarm, consumerTimeoutMs, ...this.tuning };
  }
}

function serverProperties({ node, version, core }: ServeOptions): Table {
  const text = (value: string): Field => ({ type: 'S', value: Buffer.from(value) });
  const yes: Field = { type: 't', value: true };
  return new Map<string, Field>([
    ['capabilities', { type: 'F', value: new Map(CAPABILITIES.map((name) => [name, yes])) }],
    ['product', text('oigy')],
    ['version', text(version)],
    ['platform', text('Node.js')],
    ['node', text(node)],
    ['federation_id', text(core.federationId?.() ?? '')],
  ]);
}

function hasCapability(properties: Table, name: string): boolean {
  const capabilities = properties.get('capabilities');
  return capabilities?.type === 'F' && capabilities.value.get(name)?.value === true;
}

function checkTuned(name: string, value: number, lowest: number, highest: number): void {
  if (value >= lowest && value <= highest) return;
  throw new ProtocolError(
    'NOT_ALLOWED',
    `negotiated ${name} = ${value} is outside the allowed range of ${lowest} to ${highest}`,
  );
}
