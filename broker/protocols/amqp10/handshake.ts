/** Runs a 1.0 connection from its first byte to its `open`: protocol headers, SASL, the login and the vhost. */
import { isUtf8 } from 'node:buffer';
import { Code, UNKNOWN_CODE } from '../../codec/amqp10/index.ts';
import { tableOf } from '../../codec/convert/index.ts';
import { type Client, introduction, type User } from '../../core/index.ts';
import { AMQP10_HEADER, AMQP10_SASL_HEADER, nextTurn, type ServeOptions } from '../common/index.ts';
import { AmqpError, framingError, isKind } from './errors.ts';
import { type Frame, FrameType, type Amqp10FrameReader } from './frame-reader.ts';
import { MAX_EARLY_FRAME_BYTES, MAX_FRAME_BYTES, MIN_CLIENT_IDLE_MS, MIN_FRAME_BYTES } from './limits.ts';
import { RheaEndpoint, type EndpointOwner, type FailoverServer, type Mechanism } from './rhea/index.ts';

const VHOST_PREFIX = 'vhost:';
const HOSTNAME_FIELD = 1;
const PROPERTIES_FIELD = 9;
const GUEST = 'guest';
/** RabbitMQ's own clients read `version` as RabbitMQ's, and refuse a broker below 4.0.0. */
const RABBITMQ_VERSION = '4.0.0';

/** Lists the other brokers that a client can fail over to, given the host name in its `open`. */
export type FailoverServers = (hostname: string | undefined) => readonly FailoverServer[];

interface HandshakeHost extends ServeOptions, EndpointOwner {
  readonly failoverServers?: FailoverServers;
  readonly idleTimeoutMs: number;
  /** Resolves with the first thing that `read` returns, trying again whenever more bytes come. */
  receive<Item>(read: (frames: Amqp10FrameReader) => Item | undefined): Promise<Item>;
}

export interface Opened {
  readonly client: Client;
  readonly properties: Buffer;
  readonly maxFrameBytes: number;
}

export class Amqp10Handshake {
  private endpoint: RheaEndpoint | undefined = undefined;
  /** Whether the SASL exchange is over, so that a `close` frame can be sent. */
  private speaksAmqp = false;
  private user: User | undefined = undefined;
  /** The login that rhea has started for the last SASL frame. */
  private attempt: Promise<boolean | undefined> | undefined = undefined;

  constructor(private readonly host: HandshakeHost) {}

  async run(): Promise<Opened> {
    const header = await this.host.receive((frames) => frames.protocolHeader());
    const user = header.equals(AMQP10_HEADER) ? await this.withoutSasl() : await this.withSasl(header);
    const frame = await this.frame(FrameType.amqp);
    if (frame.code !== Code.open || this.endpoint === undefined)
      throw framingError('the first frame must be open');
    const dialled = frame.fields[HOSTNAME_FIELD];
    const dialledHost = dialled?.type === 'string' ? dialled.value : undefined;
    this.endpoint.offerFailover(this.host.failoverServers?.(dialledHost) ?? []);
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
      client: this.host.core.connect(user, vhost),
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
    this.startEndpoint(undefined).header(AMQP10_HEADER);
    this.speaksAmqp = true;
    return this.host.core.login(GUEST, GUEST, this.host.caller);
  }

  private async withSasl(header: Buffer): Promise<User> {
    this.expectHeader(header, AMQP10_SASL_HEADER);
    const { core, caller } = this.host;
    const external = { EXTERNAL: () => (this.attempt = this.logIn(core.loginCertified(caller))) };
    const endpoint = this.startEndpoint({
      PLAIN: (response) => (this.attempt = this.plain(response)),
      ...(caller.certifiedName === undefined ? {} : external),
      ANONYMOUS: () => (this.attempt = this.logIn(core.login(GUEST, GUEST, caller))),
    });
    endpoint.header(AMQP10_SASL_HEADER);
    const asksForResponse = (await this.saslStep(endpoint, Code.saslInit)) === undefined;
    if (asksForResponse) await this.saslStep(endpoint, Code.saslResponse);
    if (this.user === undefined) throw new AmqpError('amqp:unauthorized-access', 'the login was refused');
    this.expectHeader(await this.host.receive((frames) => frames.protocolHeader()), AMQP10_HEADER);
    endpoint.header(AMQP10_HEADER);
    this.speaksAmqp = true;
    return this.user;
  }

  /** Checks a protocol header. A wrong one is answered with the expected one, as the specification asks. */
  private expectHeader(header: Buffer, due: Buffer): void {
    if (header.equals(due)) return;
    this.host.write(due);
    throw framingError(`the protocol header ${header.toString('hex')} is not supported`);
  }

  private async saslStep(endpoint: RheaEndpoint, code: number): Promise<boolean | undefined> {
    const frame = await this.frame(FrameType.sasl);
    if (frame.code !== code) throw framingError('a SASL frame is out of order');
    this.attempt = Promise.resolve(false);
    endpoint.sasl(frame);
    const outcome = await this.attempt;
    // rhea writes the outcome a few promises later, and that must go out before the handshake continues.
    await nextTurn(this.host.runtime.clock);
    return outcome;
  }

  private async plain(response: Buffer | undefined): Promise<boolean | undefined> {
    if (response === undefined) return undefined;
    const [actAs, name, password, ...more] = response.toString().split('\0');
    if (name === undefined || password === undefined || more.length > 0 || !isUtf8(response)) return false;
    const { core, caller } = this.host;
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
      const frame = await this.host.receive((frames) => frames.frame(type, MAX_EARLY_FRAME_BYTES));
      if (frame.code !== UNKNOWN_CODE) return frame;
    }
  }

  private startEndpoint(mechanisms: Record<string, Mechanism> | undefined): RheaEndpoint {
    const { node, version, idleTimeoutMs } = this.host;
    const properties = {
      product: 'oigy',
      'product-version': version,
      version: RABBITMQ_VERSION,
      node,
      federation_id: this.host.core.federationId?.() ?? '',
    };
    const capabilities = ['ANONYMOUS-RELAY', 'LINK_PAIR_V1_0'];
    this.endpoint = new RheaEndpoint(
      { node, properties, capabilities, idleTimeoutMs, mechanisms },
      this.host,
    );
    return this.endpoint;
  }
}
