import type { Course } from '../transfer/index.ts';
import { argumentsFromJson } from '../../../app/http/arguments.ts';
import { propertiesFrom } from '../../../app/http/message-json.ts';
import { type Definition, type End, keysOf, ownQueueOf, sourceOf } from './definition.ts';

function nodeOf(end: End): Course['source'] {
  return {
    ...end,
    routingKeys: keysOf(end),
    arguments: end.arguments && argumentsFromJson(end.arguments),
    keepsExchange: end.keep_exchange,
    properties: end.properties && propertiesFrom(end.properties),
  };
}

/** A definition as the pump takes it. */
export function courseOf(definition: Definition): Course {
  const { name, target, prefetch: window, formerBindings } = definition;
  const source = sourceOf(definition);
  const { url = '', protocol = '0-9-1', ca } = source.url === undefined ? target : source;
  // A user's right to read an exchange here was checked when the bridge's own queue was bound to it.
  const user = definition.source.queue === undefined ? undefined : source.user;
  return {
    name: `oigy bridge ${name}`,
    direction: source.url === undefined ? 'out' : 'in',
    remote: { url, protocol, ca },
    source: { ...nodeOf(source), formerBindings, user },
    target: nodeOf(target),
    window,
    refusedQueue: `${ownQueueOf(definition)}.refused`,
  };
}
