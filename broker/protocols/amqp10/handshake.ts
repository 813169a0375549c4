/** From a connection's first byte to its `open`: protocol headers, SASL, the login and the vhost. */
import { isUtf8 } from 'node:buffer';
import { type Caller, type Client, type Core, introduction, type User } from '../../core/index.ts';
import { Code, UNKNOWN_CODE } from '../../codec/amqp10/index.ts';
import { tableOf } from '../../codec/convert/index.ts';
import { AmqpError, framingError, isKind } from './errors.ts';
import { type Frame, FrameType, type Amqp10FrameReader } from './frame-reader.ts';
import { MAX_EARLY_FRAME_BYTES, MAX_FRAME_BYTES, MIN_CLIENT_IDLE_MS, MIN_FRAME_BYTES } from './limits.ts';
import { Endpoint, type EndpointOwner, type FailoverServer, type Mechanism } from './rhea/index.ts';

const AMQP_HEADER = Buffer.from('AMQP\x00\x01\x00\x00', 'latin1');
const SASL_HEADER = Buffer.from('AMQP\x03\x01\x00\x00', 'latin1');
const VHOST_PREFIX = 'vhost:';
const HOSTNAME_FIELD = 1;
const PROPERTIES_FIELD = 9;
const GUEST = 'guest';
/** RabbitMQ's own clients read `version` as RabbitMQ's, and refuse a broker below 4.0.0. */
const RABBITMQ_VERSION = '4.0.0';

/** The other brokers to tell a client of, given the host name that its `open` has. */
export type FailoverServers = (hostname: string | undefined) => readonly FailoverServer[];

export interface HandshakeContext extends EndpointOwner {
  readonly core: Core;
  readonly node: string;
  readonly version: string;
  readonly caller: Caller;
  readonly failoverServers: FailoverServers | undefined;
  readonly idleTimeoutMs: number;
  /** Resolves with the first thing that `read` returns, trying again whenever more bytes come. */
  receive<Item>(read: (gate: Amqp10FrameReader) => Item | undefined): Promise<Item>;
  /** Resolves once the promises that are due have run. */
  nextTurn(): Promise<void>;
}

export interface Opened {
  readonly client: Client;
  readonly properties: Buffer;
  readonly maxFrameBytes: number;
}

export class Handshake {
  private endpoint: Endpoint | undefined = undefined;
  /** Whether the SASL layer is behind us, so that a `close` can be sent. */
  private speaksAmqp = false;
  private user: User | undefined = undefined;
  /** The login that rhea has started for the last SASL frame. */
  private attempt: Promise<boolean | undefined> | undefined = undefined;

  constructor(private readonly context: HandshakeContext) {}

  async run(): Promise<Opened> {
    const header = await this.context.receive((gate) => gate.protocolHeader());
    const user = header.equals(AMQP_HEADER) ? await this.withoutSasl() : await this.withSasl(header);
    const frame = await this.frame(FrameType.amqp);
    if (frame.code !== Code.open || this.endpoint === undefined)
      throw framingError('the first frame must be open');
    const dialled = frame.fields[HOSTNAME_FIELD];
    const servers = this.context.failoverServers?.(
      dialled?.type === 'string' ? dialled.value.toString() : undefined,
    );
    this.endpoint.offerFailover(servers ?? []);
    const { hostname, maxFrameBytes, idleTimeoutMs } = this.endpoint.open(frame);
    if (maxFrameBytes < MIN_FRAME_BYTES) {
      throw new AmqpError('amqp:invalid-field', `max-frame-size must be at least ${MIN_FRAME_BYTES}`);
    }
    if (idleTimeoutMs > 0 && idleTimeoutMs < MIN_CLIENT_IDLE_MS) {
      throw new AmqpError('amqp:invalid-field', `idle-time-out must be at least ${MIN_CLIENT_IDLE_MS} ms`);
    }
    const vhost = hostname?.startsWith(VHOST_PREFIX) ? hostname.slice(VHOST_PREFIX.length) : '/';
    const properties = frame.fields[PROPERTIES_FIELD];
    return {
      properties: introduction(tableOf(properties?.type === 'map' ? properties.value : [])),
      client: this.context.core.connect(user, vhost),
      maxFrameBytes: Math.min(maxFrameBytes, MAX_FRAME_BYTES),
    };
  }

  heardFromClient(): void {
    this.endpoint?.heardFromClient();
  }

  close(error: AmqpError | undefined): void {
    if (this.speaksAmqp) this.endpoint?.close(error);
  }

  dispose(): void {
    this.endpoint?.dispose();
  }

  private withoutSasl(): Promise<User> {
    this.startEndpoint(undefined).header(AMQP_HEADER);
    this.speaksAmqp = true;
    return this.context.core.login(GUEST, GUEST, this.context.caller);
  }

  private async withSasl(header: Buffer): Promise<User> {
    this.expectHeader(header, SASL_HEADER);
    const { core, caller } = this.context;
    const external = { EXTERNAL: () => (this.attempt = this.logIn(core.loginCertified(caller))) };
    const endpoint = this.startEndpoint({
      PLAIN: (response) => (this.attempt = this.plain(response)),
      ...(caller.certifiedName === undefined ? {} : external),
      ANONYMOUS: () => (this.attempt = this.logIn(core.login(GUEST, GUEST, caller))),
    });
    endpoint.header(SASL_HEADER);
    const asksForResponse = (await this.saslStep(endpoint, Code.saslInit)) === undefined;
    if (asksForResponse) await this.saslStep(endpoint, Code.saslResponse);
    if (this.user === undefined) throw new AmqpError('amqp:unauthorized-access', 'the login was refused');
    this.expectHeader(await this.context.receive((gate) => gate.protocolHeader()), AMQP_HEADER);
    endpoint.header(AMQP_HEADER);
    this.speaksAmqp = true;
    return this.user;
  }

  /** A header that isn't the one due is answered with the one that is. */
  private expectHeader(header: Buffer, due: Buffer): void {
    if (header.equals(due)) return;
    this.context.write(due);
    throw framingError(`the protocol header ${header.toString('hex')} is not supported`);
  }

  private async saslStep(endpoint: Endpoint, code: number): Promise<boolean | undefined> {
    const frame = await this.frame(FrameType.sasl);
    if (frame.code !== code) throw framingError('a SASL frame is out of order');
    this.attempt = Promise.resolve(false);
    endpoint.sasl(frame);
    const outcome = await this.attempt;
    // rhea answers a few promises later.
    await this.context.nextTurn();
    return outcome;
  }

  private async plain(response: Buffer | undefined): Promise<boolean | undefined> {
    if (response === undefined) return undefined;
    const [actAs, name, password, ...more] = response.toString().split('\0');
    if (name === undefined || password === undefined || more.length > 0 || !isUtf8(response)) return false;
    const { core, caller } = this.context;
    return (actAs === '' || actAs === name) && this.logIn(core.login(name, password, caller));
  }

  private async logIn(login: Promise<User>): Promise<boolean> {
    try {
      this.user = await login;
      return true;
    } catch (error) {
      if (isKind(error, 'ACCESS_REFUSED')) return false;
      throw error;
    }
  }

  private async frame(type: number): Promise<Frame> {
    for (;;) {
      const frame = await this.context.receive((gate) => gate.frame(type, MAX_EARLY_FRAME_BYTES));
      if (frame.code !== UNKNOWN_CODE) return frame;
    }
  }

  private startEndpoint(mechanisms: Record<string, Mechanism> | undefined): Endpoint {
    const { node, version, idleTimeoutMs } = this.context;
    const properties = {
      product: 'oigy',
      'product-version': version,
      version: RABBITMQ_VERSION,
      node,
      federation_id: this.context.core.federationId?.() ?? '',
    };
    const capabilities = ['ANONYMOUS-RELAY', 'LINK_PAIR_V1_0'];
    this.endpoint = new Endpoint({ node, properties, capabilities, idleTimeoutMs, mechanisms }, this.context);
    return this.endpoint;
  }
}
