/** Writes the definitions of the federation, or of one vhost. */
import type { Management, Policy, QueueDefinition, User } from '../../../../broker/index.ts';
import { argumentsToJson } from '../../json/index.ts';
import { byFields } from '../../route.ts';
import { vhostMetadata } from '../access.ts';
import { bindingEntry } from '../bindings.ts';
import { exchangeEntry } from '../entities.ts';
import type { ApiExtension } from '../extension.ts';
import type { Parts } from '../parts.ts';
import { policyRow } from '../policies.ts';

/** An exclusive queue belongs to its connection, and a name that the broker made up can't be declared. */
const isDeclarable = ({ name, owner }: QueueDefinition): boolean =>
  owner === undefined && !name.startsWith('amq.');

function queueEntry(management: Management, definition: QueueDefinition): object {
  const { name, vhost, durable, autoDelete, arguments: table } = definition;
  // Without this, an import would give a classic queue its vhost's default type.
  const type =
    management.vhostSettings(vhost).defaultQueueType === 'classic' ? {} : { 'x-queue-type': 'classic' };
  return { name, vhost, durable, auto_delete: autoDelete, arguments: { ...type, ...argumentsToJson(table) } };
}

function operatorPolicyEntry(policy: Policy): object {
  const { vhost, name } = policy;
  const value = { ...policyRow(policy), vhost: undefined, name: undefined };
  return { component: 'operator_policy', vhost, name, value };
}

function access({ core: { management } }: Parts, actor: User): object {
  const users = management
    .users(actor)
    .sort(byFields('name'))
    .map(({ name, tags, limits = {} }) => {
      const { algorithm, base64 } = management.passwordHash(actor, name);
      return { name, password_hash: base64, hashing_algorithm: algorithm, tags, limits };
    });
  return {
    users,
    vhosts: management
      .vhosts(actor)
      .sort()
      .map((name) => ({ name, metadata: vhostMetadata(management.vhostSettings(name)) })),
    permissions: management.permissions(actor).sort(byFields('vhost', 'user')),
    topic_permissions: management.topicPermissions(actor).sort(byFields('vhost', 'user', 'exchange')),
  };
}

/** The fields that head one vhost's file, without its description and tags, which wouldn't fit another vhost. */
function vhostFields(management: Management, name: string): object {
  const metadata = {
    ...vhostMetadata(management.vhostSettings(name)),
    description: undefined,
    tags: undefined,
  };
  return { original_vhost_name: name, metadata };
}

/** Entries are sorted, so that two exports can be compared. With `only`, the entries don't name their vhost. */
export function exportDefinitions(
  parts: Parts,
  features: readonly ApiExtension[],
  actor: User,
  only: string | undefined,
): object {
  const { management } = parts.core;
  const section = <Item extends { readonly vhost: string }>(
    items: Item[],
    order: (a: NoInfer<Item>, b: NoInfer<Item>) => number,
    entryOf: (item: Item) => object,
  ): object[] =>
    items
      .filter(({ vhost }) => only === undefined || vhost === only)
      .sort(order)
      .map((item) => (only === undefined ? entryOf(item) : { ...entryOf(item), vhost: undefined }));
  const byName = byFields('vhost', 'name');
  const queues = management
    .queues(actor)
    .map(({ definition }) => definition)
    .filter(isDeclarable);
  const exchanges = management
    .exchanges(actor)
    .flatMap(({ definition, placement }) => (placement ? [definition] : []));
  const bindings = management.bindings(actor).filter(({ vhost, destinationKind, destination }) => {
    if (destinationKind === 'exchange') return true;
    const queue = management.queue(actor, vhost, destination);
    return queue !== undefined && isDeclarable(queue.definition);
  });
  const byEnds = byFields('vhost', 'source', 'destinationKind', 'destination', 'routingKey');
  const limits = management
    .vhosts(actor)
    .map((vhost) => ({
      component: 'vhost-limits',
      vhost,
      name: 'limits',
      value: management.limits(actor, 'vhost', vhost),
    }))
    .filter(({ value }) => Object.keys(value).length > 0);
  return {
    product_name: 'oigy',
    product_version: parts.version,
    ...(only === undefined ? access(parts, actor) : vhostFields(management, only)),
    policies: section(management.policies(actor, 'policies'), byName, policyRow),
    parameters: [
      ...features.flatMap((feature) => section(feature.exportParameters?.() ?? [], byName, (entry) => entry)),
      ...section(management.policies(actor, 'operator-policies'), byName, operatorPolicyEntry),
      ...section(limits, byName, (entry) => entry),
    ],
    queues: section(queues, byName, (queue) => queueEntry(management, queue)),
    exchanges: section(exchanges, byName, exchangeEntry),
    bindings: section(bindings, (a, b) => byEnds(a, b) || a.arguments.compare(b.arguments), bindingEntry),
  };
}
