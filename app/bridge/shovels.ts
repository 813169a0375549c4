/** RabbitMQ's dynamic shovels, where they mean what a bridge does. */
import { refuse } from './definition.ts';

/** Settings that only tune, or that a bridge has anyway. */
const IGNORED =
  /^(ack-mode|reconnect-delay|(dest-)?add-(forward|timestamp)-headers?|(src-)?prefetch-count|(src|dest)-predeclared)$/;
const KNOWN = /^(src|dest)-(uri|protocol|queue|exchange|exchange-key|address)$/;

function endOf(shovel: Readonly<Record<string, unknown>>, side: 'src' | 'dest', vhost: string): object {
  const [uri] = [shovel[`${side}-uri`]].flat();
  if (typeof uri !== 'string') refuse(`it has no ${side}-uri`);
  const node = {
    queue: shovel[`${side}-queue`],
    exchange: shovel[`${side}-exchange`],
    routing_key: shovel[`${side}-exchange-key`],
  };
  const local = /^amqp:\/\/(?:[^@/]*@)?(?:\/(.*))?$/.exec(uri);
  if (local === null) {
    const protocol = shovel[`${side}-protocol`] === 'amqp10' ? '1.0' : '0-9-1';
    return { url: uri, protocol, address: shovel[`${side}-address`], ...node };
  }
  if ((local[1] || '%2F').toUpperCase() !== encodeURIComponent(vhost).toUpperCase())
    refuse('its end here is in another vhost');
  return node;
}

export function bridgeFromShovel(vhost: string, shovel: Readonly<Record<string, unknown>>): object {
  for (const [name, value] of Object.entries(shovel)) {
    const isDefault = /delete-after$/.test(name) ? value === 'never' : JSON.stringify(value) === '{}';
    if (!KNOWN.test(name) && !IGNORED.test(name) && !isDefault) refuse(`a bridge has no ${name}`);
  }
  return { source: endOf(shovel, 'src', vhost), target: endOf(shovel, 'dest', vhost) };
}
