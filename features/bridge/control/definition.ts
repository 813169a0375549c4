/** A bridge's definition as the catalog stores it, and what is derived from it: its queue, routing keys and URLs. */
import { BRIDGE_QUEUE_PREFIX } from '../bridged.ts';
import type { BridgeSpec, End } from './spec.ts';

export interface BridgeDefinition extends BridgeSpec {
  readonly vhost: string;
  readonly name: string;
  /** A random suffix for the bridge's remote queue, in case another federation has a bridge of the same name. */
  readonly id: string;
  /** Bindings that must be removed from the remote queue. They are kept because that broker may be unreachable. */
  readonly formerBindings?: readonly { readonly exchange: string; readonly key: string }[];
}

export const keysOf = ({ routing_key: keys = [] }: End): readonly string[] => [keys].flat();
export const urlsOf = ({ url = [] }: End): readonly string[] => [url].flat();

/** A bridge runs at the home of this queue. If its source is a local exchange, the messages wait in it too. */
export const ownQueueOf = ({ name }: { readonly name: string }): string => BRIDGE_QUEUE_PREFIX + name;

/** Returns the source with its defaults. A source that is an exchange is read through a queue that is bound to it. */
export function sourceOf(bridge: BridgeDefinition): End {
  const { source, id } = bridge;
  if (source.exchange === undefined) return source;
  const queue =
    source.queue ?? (source.url === undefined ? ownQueueOf(bridge) : `${ownQueueOf(bridge)}.${id}`);
  return { ...source, queue, routing_key: source.routing_key ?? '#' };
}

function withoutPassword(url: string): string {
  const shown = new URL(url);
  shown.password = '';
  return shown.href;
}

/** Returns an end as the API shows it, without its password or certificates. */
export function shownEnd({ url, ca, ...end }: End): object {
  if (url === undefined) return end;
  const shown = typeof url === 'string' ? withoutPassword(url) : url.map(withoutPassword);
  return { url: shown, protocol: '0-9-1', ...end, ...(ca !== undefined && { ca: 'given' }) };
}
