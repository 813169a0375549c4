import type { Table } from '../../codec/amqp091/index.ts';
import type { Catalog, ExchangeDefinition, QueueDefinition, QueueSettings } from '../../federation/index.ts';
import { argumentsOf, textOf } from '../fields.ts';
import { isHiddenQueue } from '../names.ts';
import { queueType, settingsFrom, soundArguments } from '../queue-arguments.ts';
import { ALTERNATE_EXCHANGE, OPERATOR_KEYS, type PolicyKind, type PolicyTarget, QUEUE_KEYS } from './keys.ts';
import { policiesIn, type StoredPolicy } from './stored.ts';

/** The part of a feature's `Claims` that is about queues. */
export interface QueueClaims {
  /** Queues that work differently because of the feature. A catch-all policy can't discard their messages. */
  readonly queueKind?: {
    matches(name: string, table: Table): boolean;
    /** Arguments that count for the queue's settings, unless it or a policy gives another value. */
    readonly defaults?: Table;
    /** These override all else. If they set `extended`, the queue's home runs the feature's `Hooks.extension`. */
    readonly settings?: Partial<QueueSettings>;
  };
  /** A prefix in `oigy.*` for ordinary queues that the feature declares by itself. See `Policies.isOwnQueue`. */
  readonly ownQueuePrefix?: string;
}

/** The names of a queue's policies, and the keys that apply to it from its policy and its operator policy. */
export interface QueuePolicies {
  readonly policy: string | undefined;
  readonly operatorPolicy?: string;
  readonly definition: Table | undefined;
}

const LOST_AND_FOUND = /^oigy\.lost-found(\.\d+)?$/;
/** A pattern that matches this arbitrary name is taken to be a catch-all. */
const ANY_NAME = 'kwzjxqvh';

/** Works out what applies to a queue or an exchange, from its own arguments and the policies that match it. */
export class Policies {
  private cache = new WeakMap<QueueDefinition, Table>();

  /** Without a catalog, no policy counts. */
  constructor(
    private readonly claims: readonly QueueClaims[],
    private readonly catalog: Catalog | undefined,
  ) {}

  /** The claims whose `queueKind` matches a queue, if any. */
  featureOf(name: string, table: Table): QueueClaims | undefined {
    return this.claims.find(({ queueKind }) => queueKind?.matches(name, table));
  }

  /** Whether the broker declares this queue by itself. Such a queue is exempt from its vhost's limit and default type. */
  isOwnQueue(name: string): boolean {
    return (
      LOST_AND_FOUND.test(name) ||
      this.claims.some(({ ownQueuePrefix: prefix }) => prefix && name.startsWith(prefix))
    );
  }

  ofQueue(queue: QueueDefinition): QueuePolicies {
    const ordinary = this.queuePolicy('policies', queue);
    const operator = this.queuePolicy('operator-policies', queue);
    if (operator === undefined) return { policy: ordinary?.name, definition: ordinary?.definition };
    const definition = new Map(ordinary?.definition);
    for (const [key, precedence] of OPERATOR_KEYS) {
      const [given, field] = [definition.get(key), operator.definition.get(key)];
      if (field !== undefined) definition.set(key, given ? precedence(given, field, false) : field);
    }
    return { policy: ordinary?.name, operatorPolicy: operator.name, definition };
  }

  ofExchange(exchange: ExchangeDefinition): StoredPolicy | undefined {
    return exchange.name === '' ? undefined : this.matching('policies', 'exchange', exchange)[0];
  }

  /** A queue's arguments, merged with its policies. The same object is returned until `clearCache`. */
  queueArguments(queue: QueueDefinition): Table {
    const table = this.cache.get(queue) ?? this.merge(queue);
    this.cache.set(queue, table);
    return table;
  }

  queueSettings(queue: QueueDefinition): QueueSettings {
    const table = this.queueArguments(queue);
    const { defaults, settings } = this.featureOf(queue.name, table)?.queueKind ?? {};
    return Object.assign(settingsFrom(defaults ? new Map([...defaults, ...table]) : table, queue), settings);
  }

  /** As in RabbitMQ, the default exchange can't be an alternate exchange. */
  alternateOf(exchange: ExchangeDefinition): string | undefined {
    const field =
      argumentsOf(exchange).get(ALTERNATE_EXCHANGE) ??
      this.ofExchange(exchange)?.definition.get(ALTERNATE_EXCHANGE);
    return textOf(field) || undefined;
  }

  /** Call this when a policy has changed. */
  clearCache(): void {
    this.cache = new WeakMap();
  }

  private merge(queue: QueueDefinition): Table {
    const own = soundArguments(argumentsOf(queue));
    const { definition } = this.ofQueue(queue);
    if (definition === undefined) return own;
    const quorum = queueType(own) === 'quorum';
    const merged = new Map(own);
    for (const [key, { precedence }] of QUEUE_KEYS) {
      const [argument, field] = [own.get(`x-${key}`), definition.get(key)];
      if (field !== undefined) merged.set(`x-${key}`, argument ? precedence(argument, field, quorum) : field);
    }
    return soundArguments(merged);
  }

  /** The highest priority comes first. Among equals the first name wins, so that every broker chooses alike. */
  private matching(
    kind: PolicyKind,
    target: PolicyTarget,
    { vhost, name }: QueueDefinition | ExchangeDefinition,
  ): StoredPolicy[] {
    return (this.catalog ? policiesIn(this.catalog, kind) : [])
      .filter((policy) => policy.vhost === vhost && policy.targets.includes(target) && policy.matches(name))
      .sort((a, b) => b.priority - a.priority || (a.name < b.name ? -1 : 1));
  }

  /**
   * The one policy of a kind that a queue falls under, with only the keys that apply. A policy written for an
   * application, such as "delete whatever is idle", must not discard the messages of the broker's own queues or of a
   * feature's. Unless its pattern singles them out, they take only keys that can't discard any, such as `copies`.
   */
  private queuePolicy(kind: PolicyKind, queue: QueueDefinition): StoredPolicy | undefined {
    const [{ name }, table] = [queue, argumentsOf(queue)];
    // Clients can't see or name a hidden queue, so no policy can be meant for it.
    if (isHiddenQueue(name)) return undefined;
    const policies = this.matching(kind, queueType(table) === 'quorum' ? 'quorum' : 'classic', queue);
    const isOwn = this.isOwnQueue(name);
    const aimedAtQueue = policies.find(({ pattern, matches }) =>
      // For one of the broker's own, the pattern must spell out `oigy`, and match because of it.
      isOwn
        ? pattern.includes('oigy') && !matches(name.replace('oigy', 'user'))
        : !this.featureOf(name, table) || !matches(ANY_NAME),
    );
    const policy = aimedAtQueue ?? policies[0];
    if (policy === undefined) return undefined;
    const applies = (key: string): boolean => {
      if (!(kind === 'policies' ? QUEUE_KEYS : OPERATOR_KEYS).has(key)) return false;
      // The broker's own queues may go without a consumer for a long time, for example during an outage.
      if (isOwn && key === 'expires') return false;
      return aimedAtQueue !== undefined || QUEUE_KEYS.get(key)?.cannotDiscard === true;
    };
    const definition = new Map([...policy.definition].filter(([key]) => applies(key)));
    return aimedAtQueue === undefined && definition.size === 0 ? undefined : { ...policy, definition };
  }
}

type SettingsOf = (queue: QueueDefinition, catalog?: Catalog) => QueueSettings;

/** Makes the federation's `settingsOf`, which is needed before the core exists. */
export function queueSettingsFor(claims: readonly QueueClaims[]): SettingsOf {
  return (queue, catalog) => new Policies(claims, catalog).queueSettings(queue);
}
