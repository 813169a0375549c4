/**
 * How a feature extends the core, which names no feature itself. A feature exports `Claims`, and the core is created
 * with a list of them. The claims are loaded whenever a broker starts, so heavy code belongs behind an `import()`.
 */
import type { Runtime } from '../../runtime/index.ts';
import type { Mesh } from '../../topology/index.ts';
import type { Table } from '../codec/amqp091/index.ts';
import type {
  BindingDefinition,
  ConsumeOptions,
  ExchangeRecord,
  QueueRecord,
  QueueRules,
  Receipt,
  RunningFederation,
  Subscription,
} from '../federation/index.ts';
import type { Message } from '../model/index.ts';
import type { Store } from '../store/index.ts';
import type { Rights } from './access/index.ts';
import type { ConsumerLabel, Endpoint, LabelledSink, PublishResult, QueueDeclaration, Route } from './api.ts';
import type { Commits } from './commits.ts';
import type { BrokerError } from './errors.ts';
import type { Resource } from './names.ts';
import type { QueueClaims } from './policies/index.ts';
import type { ExchangeType, RoutingTables, SideQueue, Walk } from './routing/index.ts';

/** What a feature claims in the core. Every member is optional. */
export interface Claims<Running extends Hooks = Hooks> extends QueueClaims {
  /** By the name that clients give as the exchange's type. */
  readonly exchangeTypes?: Readonly<Record<string, ExchangeType>>;
  readonly queueArguments?: ArgumentClaim;
  readonly exchangeArguments?: ArgumentClaim;
  readonly bindingArguments?: ArgumentClaim;
  /** Called once for each broker, as its core is created. `RunningCore.hooksOf` returns the result again. */
  start?(core: CoreParts): Running;
}

export interface ArgumentClaim {
  /** A repeated declare must give the same values for these. A headers exchange doesn't match on them. */
  readonly names: readonly string[];
  /** Gets all the arguments of a new queue, exchange or binding, and throws a `BrokerError` to refuse them. */
  check(table: Table, resource: Resource): void;
}

/** What the core gives to a feature at its start. */
export interface CoreParts {
  readonly runtime: Runtime;
  readonly federation: RunningFederation;
  readonly mesh: Mesh;
  readonly store: Store;
  readonly commits: Commits;
  /** The built-in types and those of all features. */
  readonly exchangeTypes: ReadonlyMap<string, ExchangeType>;
  /** Publishes an event as JSON on `oigy.events`. */
  readonly announce: (routingKey: string, json: object) => void;
}

/** The calls that the core makes to a running feature. Where only one can act, the first in the list does. */
export interface Hooks {
  /** Loads the code that runs at the home of each queue of the feature's `queueKind`. */
  readonly extension?: QueueRules['extension'];
  /** Does this broker's part in a barrier that the feature has opened on any broker. */
  readonly holdAtBarrier?: QueueRules['holdAtBarrier'];
  /** A client of this broker has created an exchange. Catalog changes made here are committed with it. */
  exchangeDeclared?(exchange: ExchangeRecord): void;
  /** Asked whenever an exchange's definition changes. The answer is kept on its node in the routing tables. */
  sideQueue?(exchange: ExchangeRecord): SideQueue | undefined;
  /** Returns a promise to take over a new binding of a declared exchange. It must then call `request.bind`. */
  bind?(request: BindRequest): Promise<void> | undefined;
  /** A client of this broker has made a binding, and every reachable broker has it. */
  bound?(binding: BindingDefinition): void;
  /** Returns a hook to take over a new consumer, or throws a `BrokerError` to refuse it. */
  consume?(request: ConsumeRequest): ConsumerHook | undefined;
  readonly address?: ReservedAddress;
  readonly interceptor?: Interceptor;
  /** Called for a message that goes to several queues. It may return what each of them is to get instead. */
  fanOut?(queues: Route, message: Message): ((queue: QueueRecord) => Message) | undefined;
  stop?(): void;
}

export interface BindRequest {
  readonly exchange: ExchangeRecord;
  readonly binding: BindingDefinition;
  readonly tables: RoutingTables;
  readonly walk: Walk;
  /** Throws if the binding may not be made any more. Call it after each wait. */
  check(): void;
  /** Makes the binding on every near broker in reach. */
  bind(): Promise<void>;
}

export interface ConsumeRequest {
  readonly rights: Rights;
  readonly queue: Resource;
  readonly record: QueueRecord;
  /** The queue's arguments, merged with its policies. */
  readonly queueArguments: Table;
  readonly consumerArguments: Table | undefined;
  readonly label: ConsumerLabel | undefined;
}

export interface ConsumerHook {
  /** Called in place of the queue's own `consume`. */
  consume(sink: LabelledSink, options: ConsumeOptions): Promise<Subscription>;
  /** Asked again whenever the user's permissions change. A refusal ends the consumer. */
  refusal(): BrokerError | undefined;
}

/** An exchange name at which a feature takes requests. No such exchange is listed, and any user may publish to it. */
export interface ReservedAddress {
  readonly name: string;
  /** What error messages call a message that is sent there, with its article: "a request to a …". */
  readonly noun: string;
  /** Called at a client's first request. A promise means that code is loading: the core calls again afterwards. */
  open(client: ClientParts): Endpoint | Promise<void>;
}

/** What an endpoint may do on behalf of its client. */
export interface ClientParts {
  readonly rights: Rights;
  readonly queues: QueueAccess;
  readonly publisher: {
    plan(message: Message): Route | Promise<void>;
    follow(route: Route, message: Message, receipt: Receipt | undefined): PublishResult;
  };
}

/** The client's `Queues`, which documents these methods. */
export interface QueueAccess {
  find(queue: Resource): QueueRecord | undefined;
  lookUp(queue: Resource): Promise<QueueRecord | undefined>;
  declare(declaration: QueueDeclaration): Promise<unknown>;
  outlasting<Result>(task: (queues: QueueAccess) => Promise<Result>): Promise<Result>;
}

export type Onward = (message: Message) => PublishResult;

/** Changes or drops some published messages before they are routed. */
export interface Interceptor {
  /** Runs for every publish, so it must be cheap. */
  takes(message: Message): boolean;
  /** Either passes a message to `route`, or settles the receipt itself. */
  publish(vhost: string, message: Message, receipt: Receipt | undefined, route: Onward): PublishResult;
}

/** The first answer that any feature gives. */
export function firstAnswer<T>(all: readonly Hooks[], ask: (hooks: Hooks) => T | undefined): T | undefined {
  return all.reduce<T | undefined>((answer, hooks) => answer ?? ask(hooks), undefined);
}
