/** The routes that list and show queues and exchanges. A queue's counts are fetched from its home. */
import type { ExchangeDefinition, ExchangeListing, QueueRecord } from '../../../broker/index.ts';
import { mapInTurns } from '../../../runtime/index.ts';
import { nameOf } from '../../../topology/index.ts';
import type { QueueFigures } from '../../operator/index.ts';
import { argumentsToJson, tableToJson } from '../json/index.ts';
import { byFields, type Call, ok, type Reply, type Route, routesFor } from '../route.ts';
import type { Absence, Aged, Backlog, EntityRow, ExchangeRow, Freshness, QueueRow } from '../rows/index.ts';
import { backlogOf, outboxesBy, queueKeyOf } from './links.ts';
import { listed, freshnessOf, withColumns } from './listing.ts';
import type { Parts } from './parts.ts';
import { exchangeAt, perVhost, queueAt } from './scope.ts';

/** A built-in exchange has no placement, and is shown as being on every broker. */
function placementFields(
  { topology }: Parts,
  placement: ExchangeListing['placement'],
): Pick<EntityRow, 'node' | 'members'> {
  if (placement === undefined) {
    const names = topology.members().map(({ name }) => name);
    return { node: topology.self.name, members: names.sort() };
  }
  return {
    node: nameOf(topology, placement.home),
    members: placement.holders.map((id) => nameOf(topology, id)),
  };
}

/** The fields that an exchange has both in a listing and in a definitions file. */
export function exchangeEntry(
  definition: ExchangeDefinition,
): Omit<ExchangeRow, 'node' | 'members' | 'built_in' | 'policy'> {
  const { name, vhost, kind: type, durable, autoDelete, internal } = definition;
  const table = argumentsToJson(definition.arguments);
  return { name, vhost, type, durable, auto_delete: autoDelete, internal, arguments: table };
}

function exchangeRow(parts: Parts, { definition, placement }: ExchangeListing): ExchangeRow {
  const policy = parts.core.management.exchangePolicy(definition)?.name;
  return { ...exchangeEntry(definition), ...placementFields(parts, placement), built_in: !placement, policy };
}

/** What is known of a queue beyond the catalog. */
interface Findings {
  readonly figures: (QueueFigures & Aged) | undefined;
  readonly outbox: Backlog;
  readonly absence: Absence | undefined;
}

function queueRow(parts: Parts, record: QueueRecord, { figures, outbox, absence }: Findings): QueueRow {
  const { definition, placement } = record;
  const { name, vhost, durable, autoDelete, owner } = definition;
  const policies = parts.core.management.queuePolicies(definition);
  const table = argumentsToJson(definition.arguments);
  const strandedOn = parts.federation.inspector.strandedOn(record).map((id) => nameOf(parts.topology, id));
  const far = parts.topology.isFar(placement.home);
  // A far home that is in reach counts as running, also while it hasn't been asked.
  const isRunning = figures !== undefined || (far && parts.topology.reachable(placement.home));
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
    state: isRunning ? (strandedOn.length > 0 ? 'incomplete' : 'running') : (absence ?? 'down'),
    site: parts.federation.inspector.siteOf(record) ?? null,
    far,
    outbox,
    figures_age_ms: figures?.figures_age_ms ?? null,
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
      ? (parts.core.management.queueSettings(definition).deliveryLimit ?? 'unlimited')
      : undefined,
  };
}

async function queueRows(
  parts: Parts,
  records: readonly QueueRecord[],
  freshness: Freshness,
): Promise<QueueRow[]> {
  const { operator } = parts;
  const [figures, outboxes] = await Promise.all([operator.figures(records, freshness), operator.outboxes()]);
  const waiting = outboxesBy(outboxes, queueKeyOf);
  const absences = parts.links.absences();
  return mapInTurns(parts.runtime.clock, records, (record) => {
    const { vhost, name: queue } = record.definition;
    const outbox = backlogOf(waiting.get(queueKeyOf({ vhost, queue })));
    return queueRow(parts, record, {
      figures: figures.get(record),
      outbox,
      absence: absences.get(record.placement.home),
    });
  });
}

/** Lists those of the queues or exchanges that are in the vhosts asked for. */
function list<Item extends { readonly definition: { readonly vhost: string; readonly name: string } }>(
  { query }: Call,
  all: Item[],
  isWanted: (definition: Item['definition']) => boolean,
  rowsOf: (items: readonly Item[]) => object[] | Promise<object[]>,
): Promise<Reply> {
  const order = byFields('vhost', 'name');
  const items = all
    .filter(({ definition }) => isWanted(definition))
    .sort((a, b) => order(a.definition, b.definition));
  return listed(query, { items, nameOf: ({ definition }) => definition.name, rowsOf });
}

export function entityRoutes(parts: Parts): Route[] {
  const { management } = parts.core;
  return routesFor('all', {
    ...perVhost(parts, 'GET /api/queues', (call, isWanted) =>
      list(call, management.queues(call.user), isWanted, (records) =>
        queueRows(parts, records, freshnessOf(call)),
      ),
    ),
    ...perVhost(parts, 'GET /api/exchanges', (call, isWanted) =>
      list(call, management.exchanges(call.user), isWanted, (some) =>
        some.map((one) => exchangeRow(parts, one)),
      ),
    ),
    'GET /api/queues/*/*': async (call, vhost, name) => {
      const { user, query } = call;
      const record = queueAt(parts, user, vhost, name);
      // Any broker may have consumers of it, so by default only the home is asked across a far link.
      const [[row], consumers] = await Promise.all([
        queueRows(parts, [record], freshnessOf(call, true)),
        parts.operator.consumers(freshnessOf(call)),
      ]);
      const details = consumers
        .filter((each) => each.queue.vhost === vhost && each.queue.name === name)
        .filter((each) => management.monitors(user) || each.channel_details.user === user.name);
      return ok(withColumns(query, { ...row, consumer_details: details }));
    },
    'GET /api/exchanges/*/*': ({ user, query }, vhost, name) =>
      ok(withColumns(query, exchangeRow(parts, exchangeAt(parts, user, vhost, name)))),
  });
}
