/** Imports a RabbitMQ dynamic shovel as a bridge, if a bridge can do the same. Defaults are those of RabbitMQ 4.2. */
import { BrokerError } from '../../../broker/index.ts';
import { putBridge } from './changes.ts';
import { MAX_WINDOW, refuse } from './limits.ts';
import type { BridgeParts } from './local-end.ts';
import { authoritiesOf, decoded, nearnessOf, parseUri, type ShovelUri, urlOf } from './shovel-uris.ts';

type Shovel = ReadonlyMap<string, unknown>;
type Side = 'src' | 'dest';

/** Names from before RabbitMQ 3.7. It still accepts them, unless the current name is given too. */
const OLD_NAMES = {
  'prefetch-count': 'src-prefetch-count',
  'delete-after': 'src-delete-after',
  'publish-properties': 'dest-publish-properties',
};
/** These settings are ignored, since a bridge always waits for confirms, reconnects, and adds its own header. */
const IGNORED = /^(ack-mode|reconnect-delay|(dest-)?add-(forward-headers|timestamp-header))$/;
const ANY_PROTOCOL = /^((src|dest)-(uri|protocol)|src-prefetch-count)$/;
const ADDRESS = /^\/(queues|exchanges)\/([^/]+)(?:\/([^/]*))?$/;
const AMQP10 = /^(src|dest)-address$/;
const AMQP091 =
  /^((src|dest)-(queue|queue-args|predeclared|exchange|exchange-key)|src-consumer-args|dest-publish-properties)$/;

/**
 * A shovel whose source key is missing or empty is bound with its queue's generated name, as `queue.bind` defines. So
 * it gets everything from a fanout or headers exchange, and nothing from a direct or topic one. This key does the same.
 */
const UNUSED_KEY = 'amq.gen-shovel-without-a-key';

/** Erlang writes an empty table as [], and some versions write any table as a list of pairs. */
function entriesOf(what: string, value: unknown): [string, unknown][] {
  const isPair = (each: unknown): each is [string, unknown] =>
    Array.isArray(each) && each.length === 2 && typeof each[0] === 'string';
  if (Array.isArray(value) && value.every(isPair)) return value;
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return Object.entries(value);
  return refuse(`${what} must be an object`);
}

function tableIn(shovel: Shovel, name: string): Record<string, unknown> | undefined {
  return shovel.has(name) ? Object.fromEntries(entriesOf(`its ${name}`, shovel.get(name))) : undefined;
}

/** Returns a shovel's settings under their current names, without those that have no effect. Refuses unknown ones. */
function settingsOf(value: unknown): Shovel {
  const shovel = new Map(entriesOf("a shovel's value", value));
  for (const [old, name] of Object.entries(OLD_NAMES)) {
    if (shovel.has(old) && !shovel.has(name)) shovel.set(name, shovel.get(old));
    shovel.delete(old);
  }
  for (const [name, setting] of shovel) {
    const isDefault =
      name === 'src-delete-after'
        ? setting === 'never'
        : /^(\{\}|\[\]|null|false)$/.test(JSON.stringify(setting));
    const known = shovel.get(`${name.split('-')[0]}-protocol`) === 'amqp10' ? AMQP10 : AMQP091;
    if (isDefault || IGNORED.test(name)) shovel.delete(name);
    else if (!ANY_PROTOCOL.test(name) && !known.test(name)) refuse(`a bridge has no ${name}`);
  }
  return shovel;
}

function offsetIn(shovel: Shovel): unknown {
  const { 'x-stream-offset': offset, ...others } = tableIn(shovel, 'src-consumer-args') ?? {};
  const [other] = Object.keys(others);
  return other === undefined ? offset : refuse(`a bridge has no ${other} in src-consumer-args`);
}

/** One side of a shovel, which can be converted to a bridge's local or remote end. */
class ShovelEnd {
  private readonly uris: readonly ShovelUri[];
  /** See `nearnessOf`. */
  readonly nearness: number;
  private readonly field: string;
  private readonly isAmqp10: boolean;

  constructor(
    private readonly shovel: Shovel,
    private readonly side: Side,
  ) {
    const protocol = this.setting('protocol') ?? 'amqp091';
    if (protocol !== 'amqp091' && protocol !== 'amqp10' && protocol !== 'local')
      refuse(`its ${side}-protocol must be amqp091, amqp10 or local`);
    this.field = `${side}-uri`;
    this.isAmqp10 = protocol === 'amqp10';
    const given = [this.setting('uri') ?? refuse(`it has no ${this.field}`)].flat();
    this.uris = given.map((uri) => parseUri(this.field, uri, this.isAmqp10));
    this.nearness = protocol === 'local' ? 2 : Math.max(...this.uris.map(nearnessOf));
  }

  /** The URI that most likely means this broker. */
  get localUri(): ShovelUri {
    return this.uris.find((uri) => nearnessOf(uri) === this.nearness) ?? (this.uris[0] as ShovelUri);
  }

  async asRemote(): Promise<object> {
    const urls = this.uris.map((uri) => urlOf(this.field, uri));
    const node = this.isAmqp10 ? { address: this.address() } : this.node();
    const ca = await authoritiesOf(this.field, this.uris);
    return {
      url: urls.length === 1 ? urls[0] : urls,
      ca,
      protocol: this.isAmqp10 ? '1.0' : '0-9-1',
      ...node,
    };
  }

  /** A shovel that names a user gets only that user's permissions. The default login, guest, gets all. */
  async asLocal({ core }: BridgeParts): Promise<object> {
    const { user = 'guest', password = this.localUri.host === '' ? undefined : 'guest' } = this.localUri;
    const node = this.isAmqp10 ? this.nodeAtAddress() : this.node();
    if (user === 'guest' && (password ?? 'guest') === 'guest') return node;
    if (password !== undefined)
      await core.login(user, password, { address: 'an import', local: true }).catch((error: unknown) => {
        if (!(error instanceof BrokerError)) throw error;
        refuse(`the login of ${user} in its ${this.field} is refused`);
      });
    return { ...node, user };
  }

  private setting(name: string): unknown {
    return this.shovel.get(`${this.side}-${name}`);
  }

  private address(): unknown {
    return this.setting('address') ?? refuse(`it has no ${this.side}-address`);
  }

  private nodeAtAddress(): object {
    const address = this.address();
    const [, kind, name, key = ''] = (typeof address === 'string' && ADDRESS.exec(address)) || [];
    const isExchange = kind === 'exchanges';
    if (name === undefined || (isExchange && this.side === 'src'))
      refuse(`its ${this.side}-address here must be /queues/QUEUE, or as a target /exchanges/EXCHANGE/KEY`);
    const [node, routingKey] = [name, key].map((each) => decoded(`${this.side}-address`, each));
    return isExchange ? { exchange: node, routing_key: routingKey } : { queue: node, declare: false };
  }

  private node(): object {
    const { shovel, side } = this;
    const [queue, exchange, key] = ['queue', 'exchange', 'exchange-key'].map((name) => this.setting(name));
    if (queue !== undefined && exchange !== undefined)
      refuse(`it has both ${side}-queue and ${side}-exchange`);
    const more =
      side === 'src'
        ? { offset: offsetIn(shovel) }
        : { properties: tableIn(shovel, 'dest-publish-properties') };
    const declared = this.setting('predeclared')
      ? { declare: false }
      : { arguments: tableIn(shovel, `${side}-queue-args`) };
    if (queue !== undefined) return { queue, ...declared, ...more };
    if (side === 'src')
      return {
        exchange: exchange ?? refuse('it has no src-queue or src-exchange'),
        routing_key: key === undefined || key === '' ? UNUSED_KEY : key,
        ...more,
      };
    const destination = exchange === undefined ? { keep_exchange: true } : { exchange };
    return { ...destination, routing_key: key, ...more };
  }
}

/** For a shovel, a prefetch of 0 means no limit. */
function prefetchIn(shovel: Shovel): unknown {
  const count = shovel.get('src-prefetch-count');
  return typeof count === 'number' ? Math.min(count || Infinity, MAX_WINDOW) : count;
}

/** The bridge is put in the vhost of the shovel's local end, which may differ from the vhost that lists the shovel. */
export async function importShovel(
  parts: BridgeParts,
  vhost: string,
  name: string,
  value: unknown,
): Promise<void> {
  const shovel = settingsOf(value);
  const [source, target] = [new ShovelEnd(shovel, 'src'), new ShovelEnd(shovel, 'dest')];
  if (source.nearness === target.nearness)
    refuse(
      `${source.nearness === 0 ? 'neither of its ends is' : 'both of its ends are'} this broker, ` +
        'and exactly one of source and target must have the url of the other broker',
    );
  const local = source.nearness > target.nearness ? source : target;
  const endOf = (end: ShovelEnd): Promise<object> => (end === local ? end.asLocal(parts) : end.asRemote());
  const bridge = { source: await endOf(source), target: await endOf(target), prefetch: prefetchIn(shovel) };
  await putBridge(
    parts,
    local.localUri.vhost,
    local.localUri.vhost === vhost ? name : `${name}@${vhost}`,
    bridge,
  );
}
