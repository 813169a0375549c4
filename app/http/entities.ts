import type { ExchangeListing, QueueRecord, User } from '../../broker/index.ts';
import { argumentsToJson, tableToJson } from './arguments.ts';
import type { Parts } from './parts.ts';
import { byFields, found, ok, type Route } from './route.ts';

interface Entity {
  readonly definition: { readonly vhost: string; readonly name: string };
}

function placementFields({ topology }: Parts, placement: ExchangeListing['placement']): object {
  // A built-in exchange is on every broker.
  if (placement === undefined)
    return {
      node: topology.self.name,
      members: topology
        .members()
        .map(({ name }) => name)
        .sort(),
    };
  const nameOf = (id: string): string => topology.member(id)?.name ?? id;
  return { node: nameOf(placement.home), members: placement.holders.map(nameOf) };
}

function exchangeRow(parts: Parts, { definition, placement }: ExchangeListing): object {
  const { name, vhost, kind, durable, autoDelete, internal } = definition;
  return {
    name,
    vhost,
    ...placementFields(parts, placement),
    type: kind,
    durable,
    auto_delete: autoDelete,
    internal,
    arguments: argumentsToJson(definition.arguments),
    policy: parts.core.management.exchangePolicy(definition)?.name,
  };
}

async function queueRow(parts: Parts, record: QueueRecord): Promise<object> {
  const status = await parts.federation.inspect(record);
  const { name, vhost, durable, autoDelete, owner } = record.definition;
  const policy = parts.core.management.queuePolicy(record.definition);
  return {
    name,
    vhost,
    ...placementFields(parts, record.placement),
    state: status === undefined ? 'down' : 'running',
    messages: status === undefined ? null : status.ready + status.unacknowledged,
    messages_ready: status?.ready ?? null,
    messages_unacknowledged: status?.unacknowledged ?? null,
    consumers: status?.consumers ?? null,
    durable,
    auto_delete: autoDelete,
    exclusive: owner !== undefined,
    arguments: argumentsToJson(record.definition.arguments),
    policy: policy?.name,
    effective_policy_definition: policy && tableToJson(policy.definition),
  };
}

/** The default exchange has no name, so paths call it this. */
export function exchangeNamed(segment: string): string {
  return segment === 'amq.default' ? '' : segment;
}

export function checkVhost({ core }: Parts, user: User, vhost: string): void {
  found(
    core.management.vhosts(user).find((each) => each === vhost),
    `vhost ${vhost}`,
  );
}

/** The three forms of a listing: all, those of a vhost, and one by name. */
function listing<Item extends Entity>(
  parts: Parts,
  kind: 'queue' | 'exchange',
  visibleTo: (user: User) => Item[],
  rowOf: (item: Item) => Promise<object>,
): Route[] {
  const order = byFields('vhost', 'name');
  const handle: Route['handle'] = async ({ user }, vhost?: string, segment?: string) => {
    if (vhost !== undefined) checkVhost(parts, user, vhost);
    const items = visibleTo(user).filter(
      ({ definition }) => vhost === undefined || definition.vhost === vhost,
    );
    if (segment === undefined)
      return ok(await Promise.all(items.sort((a, b) => order(a.definition, b.definition)).map(rowOf)));
    const name = kind === 'exchange' ? exchangeNamed(segment) : segment;
    return ok(
      await rowOf(
        found(
          items.find(({ definition }) => definition.name === name),
          `${kind} ${segment}`,
        ),
      ),
    );
  };
  return ['', '/*', '/*/*'].map((rest) => ({
    method: 'GET',
    path: `/api/${kind}s${rest}`,
    forAll: true,
    handle,
  }));
}

export function entityRoutes(parts: Parts): Route[] {
  const { management } = parts.core;
  return [
    ...listing(
      parts,
      'queue',
      (user) => management.queues(user),
      (record) => queueRow(parts, record),
    ),
    ...listing(
      parts,
      'exchange',
      (user) => management.exchanges(user),
      async (item) => exchangeRow(parts, item),
    ),
  ];
}
