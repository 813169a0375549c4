/** The limits of users and vhosts, and how much of them this broker's clients use. The codec is a stored format. */
import { type Log, schema } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';
import { BrokerError, invalid } from '../errors.ts';
import type { LimitScope, LimitValues } from './types.ts';
import { keyOf, Section } from './section.ts';

const { list, struct, text, uint } = schema;

const limitsCodec = list(struct({ name: text, most: uint }));

const LIMIT_NAMES = {
  user: ['max-connections', 'max-channels'],
  vhost: ['max-connections', 'max-queues'],
} as const;
type LimitName = (typeof LIMIT_NAMES)[LimitScope][number];

export class Quotas {
  readonly section: Section<schema.ValueOf<typeof limitsCodec>>;
  /** Use is counted whether or not there is a limit, since one may be set later. */
  private readonly used = new Map<string, number>();

  constructor(catalog: Catalog, log: Log) {
    this.section = new Section(catalog, log, 'limits', limitsCodec);
  }

  limits(scope: LimitScope, owner: string): LimitValues {
    const stored = this.section.entries.get(keyOf(scope, owner)) ?? [];
    return Object.fromEntries(stored.map(({ name, most }) => [name, most]));
  }

  change(scope: LimitScope, owner: string, change: LimitValues): void {
    const names: readonly string[] = LIMIT_NAMES[scope];
    for (const [name, most] of Object.entries(change)) {
      if (!names.includes(name))
        throw invalid(`a ${scope} has no limit ${name}, only ${names.join(' and ')}`);
      if (!Number.isSafeInteger(most)) throw invalid(`${name} must be a whole number`);
    }
    const limits = Object.entries({ ...this.limits(scope, owner), ...change })
      .map(([name, most]) => ({ name, most }))
      .filter(({ most }) => most >= 0);
    this.section.set(keyOf(scope, owner), limits.length === 0 ? undefined : limits);
  }

  clear(scope: LimitScope, owner: string): void {
    this.section.set(keyOf(scope, owner), undefined);
  }

  /** Returns the limit if it has been reached, and otherwise undefined. */
  reached(scope: LimitScope, owner: string, name: LimitName): number | undefined {
    const most = this.limits(scope, owner)[name];
    return (this.used.get(keyOf(scope, owner, name)) ?? 0) >= (most ?? Infinity) ? most : undefined;
  }

  use(scope: LimitScope, owner: string, name: LimitName, more: number): void {
    const key = keyOf(scope, owner, name);
    const used = (this.used.get(key) ?? 0) + more;
    if (used === 0) this.used.delete(key);
    else this.used.set(key, used);
  }
}

const overLimit = (what: string, user: string, limit: string): BrokerError =>
  new BrokerError('NOT_ALLOWED', `${what} refused for user '${user}': ${limit} is reached`);

/** One AMQP connection's share of its user's and its vhost's limits. The refusals are in RabbitMQ's words. */
export class ConnectionQuota {
  private channels = 0;

  constructor(
    private readonly quotas: Quotas,
    private readonly user: string,
    private readonly vhost: string,
  ) {
    const ofVhost = quotas.reached('vhost', vhost, 'max-connections');
    const ofUser = quotas.reached('user', user, 'max-connections');
    if (ofVhost !== undefined)
      throw overLimit(`access to vhost '${vhost}'`, user, `connection limit (${ofVhost})`);
    if (ofUser !== undefined) throw overLimit('connection', user, `user connection limit (${ofUser})`);
    this.useConnections(1);
  }

  countChannels(open: number): void {
    const most = open > this.channels ? this.quotas.reached('user', this.user, 'max-channels') : undefined;
    if (most !== undefined)
      throw new BrokerError(
        'NOT_ALLOWED',
        `number of channels opened for user '${this.user}' has reached the maximum allowed user limit of (${most})`,
      );
    this.quotas.use('user', this.user, 'max-channels', open - this.channels);
    this.channels = open;
  }

  release(): void {
    this.countChannels(0);
    this.useConnections(-1);
  }

  private useConnections(more: number): void {
    this.quotas.use('vhost', this.vhost, 'max-connections', more);
    this.quotas.use('user', this.user, 'max-connections', more);
  }
}
