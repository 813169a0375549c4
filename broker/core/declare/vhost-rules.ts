/** What a vhost's settings and limits mean for a client's declare of a queue. */
import type { Rights } from '../access/index.ts';
import type { QueueDeclaration } from '../api.ts';
import { BrokerError, invalid } from '../errors.ts';
import { isHiddenQueue } from '../names.ts';
import { policiesIn } from '../policies/index.ts';
import type { DeclareParts } from './parts.ts';

const QUEUE_TYPE = 'x-queue-type';

/**
 * Adds the vhost's default queue type. As in RabbitMQ, a queue that can't be a quorum queue stays classic. So do the
 * broker's own queues and those of features, whose messages a quorum queue's delivery limit could discard.
 */
export function withDefaultType(
  { policies }: DeclareParts,
  rights: Rights,
  declaration: QueueDeclaration,
): QueueDeclaration {
  const { name, durable, exclusive, autoDelete, arguments: table } = declaration;
  const type = rights.vhostSettings.defaultQueueType;
  if (type === 'classic' || table.has(QUEUE_TYPE) || !durable || exclusive || autoDelete) return declaration;
  if (policies.isOwnQueue(name) || policies.featureOf(name, table)) return declaration;
  const typed = new Map(table).set(QUEUE_TYPE, { type: 'S', value: Buffer.from(type) });
  return { ...declaration, arguments: typed };
}

/** The broker's own queues are exempt from the vhost's restrictions, so a user mustn't escape those by such a name. */
function checkOwnName({ catalog }: DeclareParts, rights: Rights, name: string): void {
  const { vhost } = rights;
  const isRestricted =
    'max-queues' in rights.vhostLimits ||
    policiesIn(catalog, 'operator-policies').some((each) => each.vhost === vhost);
  if (!isRestricted || rights.administers) return;
  throw new BrokerError(
    'ACCESS_REFUSED',
    `queue name '${name}' is reserved for the broker in vhost '${vhost}'`,
  );
}

/** Throws if the queue is new, and its vhost has as many as it may. Call it in the same turn as the declare. */
export function checkQueueLimit(parts: DeclareParts, rights: Rights, name: string): void {
  const { tables, policies } = parts;
  const { queues } = tables.graph(rights.vhost);
  if (queues.get(name)?.record !== undefined) return;
  // No refusal may tell a user without the permission that the name is free.
  if (name !== '' && !rights.allows('configure', rights.resource('queue', name))) return;
  if (policies.isOwnQueue(name)) return checkOwnName(parts, rights, name);
  const most = rights.vhostLimits['max-queues'];
  if (most === undefined) return;
  const counted = [...queues.values()].filter(
    (queue) => queue.record !== undefined && !isHiddenQueue(queue.name) && !policies.isOwnQueue(queue.name),
  );
  if (counted.length < most) return;
  throw invalid(
    `cannot declare queue '${name}': queue limit in vhost '${rights.vhost}' (${most}) is reached`,
  );
}
