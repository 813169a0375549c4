import type { ClientListener, RunningCore, RunningFederation } from '../../broker/index.ts';
import type { Recovery } from '../../recovery/index.ts';
import type { Runtime } from '../../runtime/index.ts';
import type { Topology } from '../../topology/index.ts';
import type { Inquiries } from '../inquiries/index.ts';
import type { SiteLinks } from '../links/index.ts';
import type { ResourceAlarm } from '../resources/index.ts';
import type { Address } from '../settings/index.ts';

export interface Listener extends Address {
  /** The protocol, by RabbitMQ's name for it. */
  readonly protocol: 'amqp' | 'amqp/ssl' | 'http' | 'https' | 'clustering';
}

type Ports = Readonly<Record<'amqp' | 'amqps' | 'http' | 'https', Address | undefined>>;

export function listenersOf(ports: Ports & { readonly listen: readonly Address[] }): Listener[] {
  const as = (protocol: Listener['protocol'], address: Address | undefined): Listener[] =>
    address === undefined ? [] : [{ protocol, ...address }];
  return [
    ...as('amqp', ports.amqp),
    ...as('amqp/ssl', ports.amqps),
    ...as('http', ports.http),
    ...as('https', ports.https),
    ...ports.listen.flatMap((address) => as('clustering', address)),
  ];
}

/** The running parts of this broker from which the `Operator` answers. */
export interface Sources {
  readonly runtime: Runtime;
  readonly topology: Topology;
  readonly federation: RunningFederation;
  readonly core: RunningCore;
  readonly clients: ClientListener;
  readonly recovery: Recovery;
  readonly inquiries: Inquiries;
  readonly links: SiteLinks;
  readonly alarm: ResourceAlarm;
  readonly listeners: readonly Listener[];
  readonly version: string;
}
