/** A bridge's definition as the catalog stores it, and what follows from it: its queue, its bindings' keys, its URLs. */
import type { BridgeSpec, End } from './spec.ts';

export interface BridgeDefinition extends BridgeSpec {
  readonly vhost: string;
  readonly name: string;
  /** Keeps its queue on the other broker apart from that of another federation's bridge of the same name. */
  readonly id: string;
  /** What its queue on the other broker is no longer to be bound with. That broker may not have heard yet. */
  readonly formerBindings?: readonly { readonly exchange: string; readonly key: string }[];
}

export const keysOf = ({ routing_key: keys = [] }: End): readonly string[] => [keys].flat();
export const urlsOf = ({ url = [] }: End): readonly string[] => [url].flat();

/** The bridge runs at this queue's home. Messages from an exchange here wait in it too. */
export const ownQueueOf = ({ name }: { readonly name: string }): string => `oigy.bridge.${name}`;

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

export function shownEnd({ url, ca, ...end }: End): object {
  if (url === undefined) return end;
  const shown = typeof url === 'string' ? withoutPassword(url) : url.map(withoutPassword);
  return { url: shown, protocol: '0-9-1', ...end, ...(ca !== undefined && { ca: 'given' }) };
}
