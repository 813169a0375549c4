/** Making and deleting bridges. The caller has checked that its user administers. */
import { type BindingDeclaration, BrokerError, type Client, ensureQueue } from '../../broker/index.ts';
import { type Definition, keysOf, ownQueueOf, sourceOf, termsIn } from './definition.ts';
import type { BridgeParts } from './runner.ts';
import { BRIDGES, definitionAt, definitionsIn, FEDERATION, keyOf } from './store.ts';

const MOST_BRIDGES = 256;
const MOST_FORMER_BINDINGS = 128;

function bindingsOf(bridge: Definition | undefined): BindingDeclaration[] {
  const source = bridge && sourceOf(bridge);
  if (source?.exchange === undefined || source.url !== undefined) return [];
  const ends = {
    source: source.exchange,
    destinationKind: 'queue',
    destination: source.queue as string,
  } as const;
  return keysOf(source).map((routingKey) => ({ ...ends, routingKey, arguments: new Map() }));
}

/** Only where it goes on reading the same queue on the other broker. */
function formerBindingsOf(bridge: Definition, before: Definition | undefined): Definition['formerBindings'] {
  const [source, old] = [sourceOf(bridge), before && sourceOf(before)];
  if (source.url === undefined || old?.url === undefined || source.queue !== old.queue) return undefined;
  const { exchange } = old;
  const bound = exchange === undefined ? [] : keysOf(old).map((key) => ({ exchange, key }));
  return [...(before?.formerBindings ?? []), ...bound]
    .filter((each) => each.exchange !== source.exchange || !keysOf(source).includes(each.key))
    .slice(-MOST_FORMER_BINDINGS);
}

async function asBroker<Result>(
  { core }: BridgeParts,
  vhost: string,
  act: (client: Client) => Promise<Result>,
): Promise<Result> {
  const client = core.connectAsBroker(vhost);
  try {
    return await act(client);
  } finally {
    client.close();
  }
}

/** Resolves with true if it is new. From then on, messages for it are kept, whether or not the other broker answers. */
export function putBridge(parts: BridgeParts, vhost: string, name: string, body: unknown): Promise<boolean> {
  const { catalog } = parts.federation;
  const terms = termsIn(name, body);
  const newId = (bytes: number): string => parts.runtime.random.bytes(bytes).toString('hex');
  const before = definitionAt(catalog, keyOf(vhost, name));
  if (before === undefined && definitionsIn(catalog).length >= MOST_BRIDGES)
    throw new BrokerError('PRECONDITION_FAILED', `the bridge limit (${MOST_BRIDGES}) is reached`);
  const bridge = { vhost, name, id: before?.id ?? newId(4), ...terms };
  return asBroker(parts, vhost, async (client) => {
    const { exchange, queue } = terms.source.url === undefined ? terms.source : terms.target;
    if (exchange !== undefined) await client.checkExchange(exchange);
    if (queue !== undefined) await ensureQueue(client, queue);
    await ensureQueue(client, ownQueueOf(bridge));
    const bindings = bindingsOf(bridge);
    for (const binding of bindings) await client.bind(binding);
    const kept = bindings.map((binding) => JSON.stringify(binding));
    for (const old of bindingsOf(before)) if (!kept.includes(JSON.stringify(old))) await client.unbind(old);
    if (catalog.value(FEDERATION, 'id') === undefined)
      catalog.setValue(FEDERATION, 'id', Buffer.from(newId(16)));
    const formerBindings = formerBindingsOf(bridge, before);
    const stored = { ...bridge, ...(formerBindings?.length && { formerBindings }) };
    catalog.setValue(BRIDGES, keyOf(vhost, name), Buffer.from(JSON.stringify(stored)));
    await catalog.flush();
    return before === undefined;
  });
}

/** Its own queue goes too, unless messages wait in it. */
export async function deleteBridge(parts: BridgeParts, vhost: string, name: string): Promise<void> {
  const { catalog } = parts.federation;
  const bridge = definitionAt(catalog, keyOf(vhost, name));
  if (bridge === undefined) throw new BrokerError('NOT_FOUND', `there is no bridge ${name}`);
  catalog.setValue(BRIDGES, keyOf(vhost, name), undefined);
  await catalog.flush();
  await asBroker(parts, vhost, async (client) => {
    const queue = ownQueueOf(bridge);
    if (client.describeQueue(queue) === undefined) return;
    for (const binding of bindingsOf(bridge)) if (binding.destination === queue) await client.unbind(binding);
    const { messages, consumers } = await client.checkQueue(queue);
    if (messages + consumers === 0) await client.deleteQueue(queue, { ifUnused: true, ifEmpty: true });
  });
}

export function forgetBridgesIn({ federation: { catalog } }: BridgeParts, vhost: string): void {
  for (const each of definitionsIn(catalog))
    if (each.vhost === vhost) catalog.setValue(BRIDGES, keyOf(vhost, each.name), undefined);
}
