import type { BridgeConfig } from '../transfer/index.ts';
import { argumentsFromJson, propertiesFrom } from '../../../app/http/json/index.ts';
import { type BridgeDefinition, keysOf, ownQueueOf, sourceOf } from './definition.ts';
import type { End } from './spec.ts';

function endConfigOf(end: End): BridgeConfig['source'] {
  return {
    ...end,
    routingKeys: keysOf(end),
    arguments: end.arguments === undefined ? undefined : argumentsFromJson(end.arguments),
    keepsExchange: end.keep_exchange,
    properties: end.properties === undefined ? undefined : propertiesFrom(end.properties),
  };
}

/** Converts a stored definition, which is JSON, into the configuration that a `Pump` runs with. */
export function configOf(definition: BridgeDefinition): BridgeConfig {
  const { name, target, prefetch: window, formerBindings } = definition;
  const source = sourceOf(definition);
  const { url = '', protocol = '0-9-1', ca } = source.url === undefined ? target : source;
  // A source exchange needs no user here: the permission was checked when the bridge's own queue was bound to it.
  const user = definition.source.queue === undefined ? undefined : source.user;
  return {
    direction: source.url === undefined ? 'out' : 'in',
    remote: { name: `oigy bridge ${name}`, url, protocol, ca },
    source: { ...endConfigOf(source), formerBindings, user },
    target: endConfigOf(target),
    window,
    refusedQueue: `${ownQueueOf(definition)}.refused`,
  };
}
