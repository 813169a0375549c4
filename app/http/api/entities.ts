/** Listings of queues and exchanges. */
import { type ExchangeListing, type QueueRecord, queueSettings, type User } from '../../../broker/index.ts';
import { nameOf } from '../../../topology/index.ts';
import type { MessageStats, QueueFigures } from '../../operator/index.ts';
import { argumentsToJson, tableToJson } from '../json/index.ts';
import { listed, withColumns } from './listing.ts';
import type { Parts } from './parts.ts';
import { byFields, ok, type Route } from '../route.ts';
import { exchangeAt, perVhost, queueAt } from './scope.ts';

interface EntityRow {
  readonly name: string;
  readonly vhost: string;
  readonly node: string;
  readonly members: readonly string[];
  readonly type: string;
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly arguments: object;
  readonly policy: string | undefined;
}

export interface ExchangeRow extends EntityRow {
  readonly internal: boolean;
  readonly built_in: boolean;
}

export interface QueueRow extends EntityRow {
  readonly state: 'running' | 'incomplete' | 'down';
  /** The brokers out of reach that may have messages which no other has. The counts leave those out. */
  readonly stranded_on: readonly string[];
  readonly online: readonly string[];
  readonly copies: number;
  readonly exclusive: boolean;
  readonly messages: number | null;
  readonly messages_ready: number | null;
  readonly messages_unacknowledged: number | null;
  readonly message_bytes: number | null;
  readonly consumers: number | null;
  readonly message_stats: MessageStats | undefined;
  readonly operator_policy: string | undefined;
  /** Only of a quorum queue. */
  readonly delivery_limit: number | 'unlimited' | undefined;
  readonly effective_policy_definition: object | undefined;
}

function placementFields(
  parts: Parts,
  placement: ExchangeListing['placement'],
): Pick<EntityRow, 'node' | 'members'> {
  const { topology } = parts;
  // A built-in exchange is on every broker.
  if (placement === undefined)
    return {
      node: topology.self.name,
      members: topology
        .members()
        .map(({ name }) => name)
        .sort(),
    };
  return {
    node: nameOf(parts.topology, placement.home),
    members: placement.holders.map((id) => nameOf(parts.topology, id)),
  };
}

function exchangeRow(parts: Parts, { definition, placement }: ExchangeListing): ExchangeRow {
  const { name, vhost, kind, durable, autoDelete, internal } = definition;
  return {
    name,
    vhost,
    ...placementFields(parts, placement),
    type: kind,
    durable,
    auto_delete: autoDelete,
    internal,
    built_in: placement === undefined,
    arguments: argumentsToJson(definition.arguments),
    policy: parts.core.management.exchangePolicy(definition)?.name,
  };
}

function queueRow(parts: Parts, record: QueueRecord, figures: QueueFigures | undefined): QueueRow {
  const { definition, placement } = record;
  const { name, vhost, durable, autoDelete, owner } = definition;
  const policies = parts.core.management.queuePolicies(definition);
  const table: { 'x-queue-type'?: unknown } = argumentsToJson(definition.arguments);
  const strandedOn = parts.federation.inspector.strandedOn(record).map((id) => nameOf(parts.topology, id));
  const isQuorum = table['x-queue-type'] === 'quorum';
  return {
    name,
    vhost,
    ...placementFields(parts, placement),
    online: placement.holders
      .filter((id) => parts.topology.reachable(id))
      .map((id) => nameOf(parts.topology, id)),
    copies: parts.federation.inspector.wantedHolders(record),
    type: isQuorum ? 'quorum' : 'classic',
    state: figures === undefined ? 'down' : strandedOn.length > 0 ? 'incomplete' : 'running',
    stranded_on: strandedOn,
    messages: figures === undefined ? null : figures.messages_ready + figures.messages_unacknowledged,
    messages_ready: figures?.messages_ready ?? null,
    messages_unacknowledged: figures?.messages_unacknowledged ?? null,
    message_bytes: figures?.message_bytes ?? null,
    consumers: figures?.consumers ?? null,
    message_stats: figures?.message_stats,
    durable,
    auto_delete: autoDelete,
    exclusive: owner !== undefined,
    arguments: table,
    policy: policies.policy,
    operator_policy: policies.operatorPolicy,
    effective_policy_definition: policies.definition && tableToJson(policies.definition),
    delivery_limit: isQuorum
      ? (queueSettings(definition, parts.federation.catalog).deliveryLimit ?? 'unlimited')
      : undefined,
  };
}

async function queueRows(parts: Parts, records: readonly QueueRecord[]): Promise<QueueRow[]> {
  const figures = await parts.operator.figures(records);
  return records.map((record) => queueRow(parts, record, figures.get(record)));
}

/** The routes that list the queues or the exchanges that a user may see. */
function listings<Item extends { readonly definition: { readonly vhost: string; readonly name: string } }>(
  parts: Parts,
  path: string,
  visibleTo: (user: User) => Item[],
  rowsOf: (items: readonly Item[]) => object[] | Promise<object[]>,
): Route[] {
  const order = byFields('vhost', 'name');
  return perVhost(parts, { method: 'GET', path, forAll: true }, ({ user, query }, isWanted) => {
    const items = visibleTo(user)
      .filter(({ definition }) => isWanted(definition))
      .sort((a, b) => order(a.definition, b.definition));
    return listed(query, { items, nameOf: ({ definition }) => definition.name, rowsOf });
  });
}

export function entityRoutes(parts: Parts): Route[] {
  const { management } = parts.core;
  const queue: Route['handle'] = async ({ user, query }, vhost, name) => {
    const record = queueAt(parts, user, vhost, name);
    const [[row], consumers] = await Promise.all([queueRows(parts, [record]), parts.operator.consumers()]);
    const details = consumers
      .filter((each) => each.queue.vhost === vhost && each.queue.name === name)
      .filter((each) => management.monitors(user) || each.channel_details.user === user.name);
    return ok(withColumns(query, { ...row, consumer_details: details }));
  };
  const exchange: Route['handle'] = ({ user, query }, vhost, name) =>
    ok(withColumns(query, exchangeRow(parts, exchangeAt(parts, user, vhost, name))));
  return [
    ...listings(
      parts,
      '/api/queues',
      (user) => management.queues(user),
      (records) => queueRows(parts, records),
    ),
    ...listings(
      parts,
      '/api/exchanges',
      (user) => management.exchanges(user),
      (items) => items.map((item) => exchangeRow(parts, item)),
    ),
    { method: 'GET', path: '/api/queues/*/*', forAll: true, handle: queue },
    { method: 'GET', path: '/api/exchanges/*/*', forAll: true, handle: exchange },
  ];
}
