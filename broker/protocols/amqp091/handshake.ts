import { type Field, type Table, type WireReader, writeTable } from '../../codec/amqp091/index.ts';
import { textField } from '../../codec/convert/index.ts';
import { BrokerError, type Client, introduction, type User } from '../../core/index.ts';
import type { ServeOptions } from '../common/index.ts';
import { ProtocolError, unexpectedMethod } from './errors.ts';
import type { FrameEncoder } from './frame-encoder.ts';
import { HEARTBEAT_SECONDS, MAX_CHANNELS, MAX_FRAME_BYTES, MIN_FRAME_BYTES } from './limits.ts';
import { decode, encode, Method } from './methods.ts';
import { credentialsOf, EXTERNAL, mechanismNames } from './sasl.ts';

/** What the client and the broker have agreed on by the time that the connection opens. */
export interface Negotiated {
  readonly client: Client;
  readonly properties: Buffer;
  /** Whether the client understands `basic.cancel` from the broker and, below, `connection.blocked`. */
  readonly cancelNotify: boolean;
  readonly blockedNotify: boolean;
  readonly maxChannels: number;
  readonly maxFrameBytes: number;
  /** 0 turns heartbeats off. */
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

/** Runs a connection's opening, from `connection.start` through the login and tuning to `connection.open-ok`. */
export class Amqp091Handshake {
  /** Set when a login was refused to a client that expects no explanation, only the close of its socket. */
  silent = false;

  private expected: number = Method.connectionStartOk;
  private user: User | undefined = undefined;
  private properties: Buffer = Buffer.alloc(0);
  private cancelNotify = false;
  private blockedNotify = false;
  private tuning = { maxChannels: 0, maxFrameBytes: 0, heartbeatSeconds: 0 };

  constructor(
    private readonly options: ServeOptions,
    private readonly writer: FrameEncoder,
  ) {}

  start(): void {
    const start = encode(Method.connectionStart).u8(0).u8(9);
    writeTable(start, serverProperties(this.options));
    const mechanisms = mechanismNames(this.options.caller.certifiedName !== undefined);
    start.longBytes(Buffer.from(mechanisms)).longBytes(Buffer.from('en_US'));
    this.writer.method(0, start);
  }

  /** Handles a method. Returns a promise if the next one must wait for the login, and the result after the last. */
  receive(method: number, args: WireReader): Promise<void> | Negotiated | undefined {
    if (method !== this.expected) throw unexpectedMethod(method, 'during the handshake');
    if (this.user === undefined) return this.login(args);
    return method === Method.connectionOpen ? this.open(this.user, args) : this.tune(args);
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

  private tune(args: WireReader): undefined {
    const [maxChannels, maxFrameBytes, heartbeatSeconds] = decode(args, 'u16', 'u32', 'u16');
    checkTuned('channel_max', maxChannels, 1, MAX_CHANNELS);
    checkTuned('frame_max', maxFrameBytes, MIN_FRAME_BYTES, MAX_FRAME_BYTES);
    this.tuning = { maxChannels, maxFrameBytes, heartbeatSeconds };
    this.expected = Method.connectionOpen;
  }

  private open(user: User, args: WireReader): Negotiated {
    const [vhost] = decode(args, 'text', 'text', 'flags');
    const client = this.options.core.connect(user, vhost);
    this.writer.method(0, encode(Method.connectionOpenOk).shortText(''));
    const { properties, cancelNotify, blockedNotify } = this;
    return { client, properties, cancelNotify, blockedNotify, ...this.tuning };
  }
}

function serverProperties({ node, version, core }: ServeOptions): Table {
  const yes: Field = { type: 't', value: true };
  return new Map<string, Field>([
    ['capabilities', { type: 'F', value: new Map(CAPABILITIES.map((name) => [name, yes])) }],
    ['product', textField('oigy')],
    ['version', textField(version)],
    ['platform', textField('Node.js')],
    ['node', textField(node)],
    ['federation_id', textField(core.federationId?.() ?? '')],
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
