/** Creates, changes and deletes bridges. The caller must have checked that the user is an administrator. */
import { BrokerError, ensureQueue } from '../../../broker/index.ts';
import { messageOf, sleep } from '../../../runtime/index.ts';
import { argumentsFromJson } from '../../../app/http/json/index.ts';
import { configOf } from './config.ts';
import { type BridgeDefinition, keysOf, ownQueueOf, sourceOf } from './definition.ts';
import { refuse } from './limits.ts';
import { type BridgeParts, bindingsOf, connectAs, using } from './local-end.ts';
import { definitionAt, bridgesIn, keyOf, removeDefinition, storeDefinition } from './store.ts';

const MAX_BRIDGES = 256;
const MAX_FORMER_BINDINGS = 128;
/** Time for the old bridge to close its connection, on whichever broker it ran. */
const RETIRE_AFTER_MS = 1000;

/** Returns the bindings to remove from the remote queue, if the changed bridge goes on reading that same queue. */
function formerBindingsOf(
  bridge: BridgeDefinition,
  before: BridgeDefinition | undefined,
): BridgeDefinition['formerBindings'] {
  const [source, old] = [sourceOf(bridge), before && sourceOf(before)];
  if (source.url === undefined || old?.url === undefined || source.queue !== old.queue) return undefined;
  const { exchange } = old;
  const bound = exchange === undefined ? [] : keysOf(old).map((key) => ({ exchange, key }));
  return [...(before?.formerBindings ?? []), ...bound]
    .filter((each) => each.exchange !== source.exchange || !keysOf(source).includes(each.key))
    .slice(-MAX_FORMER_BINDINGS);
}

/** Declares the local end's queue, and checks that the end's user may do what the bridge will do. */
function prepareLocalEnd(parts: BridgeParts, bridge: BridgeDefinition): Promise<void> {
  const end = bridge.source.url === undefined ? bridge.source : bridge.target;
  const { exchange, queue, arguments: table = {}, declare, user } = end;
  return using(connectAs(parts, bridge.vhost, user), async (client) => {
    if (exchange) await client.checkExchange(exchange);
    if (queue !== undefined && declare !== false) await ensureQueue(client, queue, argumentsFromJson(table));
    const bindings = user === undefined ? [] : bindingsOf(bridge);
    if (bindings.length === 0) return;
    // The user has no permissions on the bridge's own queue, so the bindings are tried on a temporary one.
    const temporary = { name: '', durable: false, exclusive: true, autoDelete: false, arguments: new Map() };
    const destination = queue ?? (await client.declareQueue(temporary)).name;
    for (const binding of bindings) await client.bind({ ...binding, destination });
  });
}

/** Unbinds the queue that a bridge made on the remote broker to read an exchange, and deletes it if it is empty. */
function retireOldQueue(
  { runtime: { clock, log } }: BridgeParts,
  old: BridgeDefinition,
  successor?: BridgeDefinition,
): void {
  const { queue } = sourceOf(old);
  const isOwn = old.source.url !== undefined && old.source.queue === undefined && queue !== undefined;
  if (!isOwn || (successor !== undefined && sourceOf(successor).queue === queue)) return;
  const about = { vhost: old.vhost, bridge: old.name, queue };
  sleep(clock, RETIRE_AFTER_MS)
    .then(async () => {
      const { retireRemoteQueue } = await import('../transfer/amqp091/index.ts');
      const messages = await retireRemoteQueue(configOf(old));
      if (messages > 0)
        log.warn({ ...about, messages }, "messages stay in a former bridge's queue on the other broker");
    })
    .catch((error: unknown) =>
      log.warn({ ...about, cause: messageOf(error) }, "delete a former bridge's queue on the other broker"),
    );
}

/** Resolves with true if the bridge is new. From then on its messages are kept, even if the remote broker is down. */
export async function putBridge(
  parts: BridgeParts,
  vhost: string,
  name: string,
  body: unknown,
): Promise<boolean> {
  const { catalog } = parts.federation;
  const spec = (await import('./spec.ts')).parseSpec(name, body);
  const before = definitionAt(catalog, keyOf(vhost, name));
  if (before === undefined && bridgesIn(catalog).length >= MAX_BRIDGES)
    refuse(`the bridge limit (${MAX_BRIDGES}) is reached`);
  const bridge = { vhost, name, id: before?.id ?? parts.runtime.random.bytes(4).toString('hex'), ...spec };
  await prepareLocalEnd(parts, bridge);
  await using(connectAs(parts, vhost), async (client) => {
    await ensureQueue(client, ownQueueOf(bridge));
    const bindings = bindingsOf(bridge);
    for (const binding of bindings) await client.bind(binding);
    const kept = bindings.map((binding) => JSON.stringify(binding));
    for (const old of bindingsOf(before)) if (!kept.includes(JSON.stringify(old))) await client.unbind(old);
  });
  // This creates the federation's id if there is none yet, so that the id reaches every broker with the bridge.
  parts.core.federationId();
  const formerBindings = formerBindingsOf(bridge, before);
  storeDefinition(catalog, { ...bridge, ...(formerBindings?.length && { formerBindings }) });
  await catalog.flush();
  if (before !== undefined) retireOldQueue(parts, before, bridge);
  return before === undefined;
}

/** Deletes the bridge's own queue as well, unless messages wait in it. */
export async function deleteBridge(parts: BridgeParts, vhost: string, name: string): Promise<void> {
  const { catalog } = parts.federation;
  const bridge = definitionAt(catalog, keyOf(vhost, name));
  if (bridge === undefined) throw new BrokerError('NOT_FOUND', `there is no bridge ${name}`);
  removeDefinition(catalog, keyOf(vhost, name));
  await catalog.flush();
  retireOldQueue(parts, bridge);
  await using(connectAs(parts, vhost), async (client) => {
    const queue = ownQueueOf(bridge);
    if (client.describeQueue(queue) === undefined) return;
    for (const binding of bindingsOf(bridge)) if (binding.destination === queue) await client.unbind(binding);
    const { messages, consumers } = await client.checkQueue(queue);
    if (messages + consumers === 0) await client.deleteQueue(queue, { ifUnused: true, ifEmpty: true });
  });
}

/** Removes the bridges of a vhost that is being deleted. */
export function forgetBridgesIn({ federation: { catalog } }: BridgeParts, vhost: string): void {
  for (const each of bridgesIn(catalog))
    if (each.vhost === vhost) removeDefinition(catalog, keyOf(vhost, each.name));
}
