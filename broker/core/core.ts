/** Builds the core of one broker: constructs its parts in order, starts the features and connects clients. */
import { type Runtime, Signal } from '../../runtime/index.ts';
import type { Catalog, QueueRules } from '../federation/index.ts';
import { matcherOf, SelectorError } from '../query/selector/index.ts';
import {
  Accounts,
  ALL_PATTERNS,
  IMPORTER,
  Logins,
  newAccount,
  Passwords,
  Rights,
  Tag,
} from './access/index.ts';
import type { Caller, User } from './api.ts';
import { Client } from './client.ts';
import { Commits } from './commits.ts';
import { AutoDelete, DEFAULT_LIMITS, type Limits } from './declare/index.ts';
import { unless } from './errors.ts';
import { type Claims, type CoreParts, firstAnswer, type Hooks } from './feature.ts';
import { argumentsOf } from './fields.ts';
import { Lookups } from './lookups.ts';
import { type Credentials, Management } from './management/index.ts';
import { DEFAULT_VHOST, isFeatureQueue } from './names.ts';
import { Policies } from './policies/index.ts';
import { DeadLetterPublisher, Events } from './publish/index.ts';
import { exchangeTypesWith, NegativeCache, RoutingTables, Walk, withoutBlindKeys } from './routing/index.ts';

export interface CoreOptions extends Pick<CoreParts, 'runtime' | 'federation' | 'mesh' | 'store'> {
  /** One entry for each feature. The federation must have been given `queueSettingsFor` the same list. */
  readonly claims: readonly Claims[];
  /** Created, with all permissions in "/", if the federation has no administrator. */
  readonly administrator?: Credentials | undefined;
  readonly limits?: Limits;
}

/** The core as a protocol sees it. */
export interface Core {
  /** Rejects with ACCESS_REFUSED, after a delay that slows down guessing. */
  login(name: string, password: string, caller: Caller): Promise<User>;
  /** Logs in as the user that the caller's certificate names. */
  loginCertified(caller: Caller): Promise<User>;
  /** Throws NOT_ALLOWED for a vhost that doesn't exist or isn't the user's. */
  connect(user: User, vhost: string): Client;
  /** An id by which clients can recognise the federation at any of its addresses. Undefined while the broker starts. */
  federationId?(): string | undefined;
}

/** An open connection, as a protocol describes it for operators. */
export interface ConnectionState {
  readonly client: Client;
  /** What the client said about itself, as an encoded table. */
  readonly properties: Buffer;
  /** In AMQP 1.0, the number of sessions. */
  readonly channels: number;
}

/** The core as the rest of the program sees it. */
export interface RunningCore extends Core {
  readonly management: Management;
  readonly exchangeTypes: CoreParts['exchangeTypes'];
  /** What the `start` of these claims returned. A feature's routes reach its running part through this. */
  hooksOf<Running extends Hooks>(claims: Claims<Running>): Running;
  federationId(): string | undefined;
  /** For a lasting login. The function returns the user as it is now, or undefined after a deletion or a new password. */
  remember(user: User): () => User | undefined;
  /** Like `connect`, but the client doesn't count against any limit on connections. */
  connectForRequest(user: User, vhost: string): Client;
  /** Returns a client with every permission, for work that an administrator has set the broker to do by itself. */
  connectAsBroker(vhost: string): Client;
  stop(): void;
}

/** Makes the id if there is none yet, so it may be called only once the catalog has caught up. */
function federationIdOf(catalog: Catalog, { random }: Runtime): string {
  if (catalog.value('federation', 'id') === undefined)
    catalog.setValue('federation', 'id', Buffer.from(random.bytes(16).toString('hex')));
  return String(catalog.value('federation', 'id'));
}

const matcher: QueueRules['matcher'] = (selector) => {
  // A client's bad selector is refused at its own broker, so one that fails here came over a link.
  const matches = unless([SelectorError], () => matcherOf(selector));
  return (message) => matches?.(withoutBlindKeys(message)) ?? false;
};

/** Returns before the catalog has caught up. Logins wait for that, since only then is it known who the users are. */
export function createCore(options: CoreOptions): RunningCore {
  const { runtime, federation, mesh, store, claims, administrator, limits = DEFAULT_LIMITS } = options;
  const { catalog } = federation;
  const { clock, log } = runtime;
  const commits = new Commits(catalog);
  const policies = new Policies(claims, catalog);
  const exchangeTypes = exchangeTypesWith(claims);
  // Events are routed, and routing needs the features' hooks. So features get a signal, and `Events` listens to it.
  const announced = new Signal<[routingKey: string, json: object]>();
  const announce = (routingKey: string, json: object): void => announced.emit([routingKey, json]);
  const base = { runtime, federation, mesh, store, commits, exchangeTypes, announce };
  const started = new Map(claims.map((each) => [each, each.start?.(base) ?? {}]));
  const hooks = [...started.values()];

  const tables = new RoutingTables(catalog, policies, exchangeTypes, (exchange) =>
    firstAnswer(hooks, (each) => each.sideQueue?.(exchange)),
  );
  const autoDelete = new AutoDelete(federation, tables, clock);
  const passwords = new Passwords(runtime.random, runtime.scrypt);
  const accounts = new Accounts(catalog, log);
  accounts.changed.on(() => tables.dropEmptyGraphs((vhost) => accounts.hasVhost(vhost)));
  const logins = new Logins(runtime, accounts, passwords);
  const lookups = new Lookups(clock, mesh, catalog);
  const [walk, negativeCache] = [new Walk(clock, log), new NegativeCache(clock, catalog, lookups)];
  const routing = {
    policies,
    tables,
    walk,
    lookups,
    negativeCache,
    traffic: { published: 0, unroutable: 0 },
  };
  // Each part that is given this object declares, in its own type, the members that it uses.
  const parts = { ...base, ...routing, catalog, claims, hooks, limits, autoDelete, accounts, passwords };
  const events = new Events(parts);
  announced.on((event) => events.publish(...event));
  const deadLetters = new DeadLetterPublisher(parts);
  federation.start({
    deadLetter: (queue, dead) => deadLetters.publish(queue, dead),
    matcher,
    isDisposable: isFeatureQueue,
    extension(record) {
      const { definition } = record;
      const owner = policies.featureOf(definition.name, argumentsOf(definition));
      const load = owner && started.get(owner)?.extension;
      return load?.(record) ?? Promise.reject(new Error('no feature has an extension for the queue'));
    },
    // A broker that lacks the feature has nothing to hold.
    holdAtBarrier: (subject) =>
      firstAnswer(hooks, (each) => each.holdAtBarrier?.(subject)) ?? {
        ready: Promise.resolve(),
        release() {},
      },
  });

  let connections = 0;
  let isStopped = false;
  let isCaughtUp = false;
  const clientWith = (user: User, vhost: string, isCounted = false): Client =>
    new Client(parts, new Rights(accounts, user, vhost, isCounted), ++connections);
  const lacksAdministrator = (): boolean => !isStopped && !accounts.hasAdministrator;
  const ready = catalog.caughtUp.then(async () => {
    isCaughtUp = true;
    if (administrator === undefined || !lacksAdministrator()) return;
    const hash = await passwords.hash(administrator.password);
    if (!lacksAdministrator()) return;
    accounts.permit({ vhost: DEFAULT_VHOST, user: administrator.name, ...ALL_PATTERNS });
    accounts.users.set(administrator.name, newAccount([Tag.administrator], hash));
    log.info({ user: administrator.name }, 'created the first administrator');
    await commits.commit();
  });

  return {
    management: new Management(parts),
    exchangeTypes,
    hooksOf: <Running extends Hooks>(of: Claims<Running>) => started.get(of) as Running,
    login: (name, password, caller) => ready.then(() => logins.login(name, password, caller)),
    loginCertified: (caller) => ready.then(() => logins.loginCertified(caller)),
    federationId: () => (isCaughtUp ? federationIdOf(catalog, runtime) : undefined),
    remember: (user) => logins.remember(user),
    connect: (user, vhost) => clientWith(user, vhost, true),
    connectForRequest: (user, vhost) => clientWith(user, vhost),
    connectAsBroker: (vhost) => clientWith(IMPORTER, vhost),
    stop() {
      isStopped = true;
      for (const part of [logins, deadLetters, accounts, ...hooks, autoDelete, tables]) part.stop?.();
    },
  };
}
