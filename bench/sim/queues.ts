import type { QueueRecord } from '../../broker/federation/index.ts';
import { encodeTable, type Field } from '../../broker/codec/amqp091/index.ts';
import type { Run } from './broker.ts';

export const VHOST = '/';

/** A queue of the simulated clients, with what its arguments should mean. */
export interface QueueKind {
  readonly name: string;
  readonly durable: boolean;
  readonly copies: number;
  readonly minCopies: number;
  readonly arguments: Readonly<Record<string, string | number>>;
  /** It has one consumer, which never requeues. */
  readonly ordered?: true;
  /** Nobody consumes from it until the faults are over. */
  readonly backlog?: true;
  /** Clients purge it, delete it and declare it again. */
  readonly churns?: true;
  /** Its messages expire, overflow and are rejected, and go on to the queue `backlog` under a new id. */
  readonly dies?: true;
  /** It belongs to the broker that declares it. Only scripted runs use this, and the next. */
  readonly exclusive?: true;
  readonly autoDelete?: true;
}

const USUAL = { durable: true, copies: 2, minCopies: 1, arguments: {} };

export const QUEUES = {
  jobs: { ...USUAL, name: 'jobs' },
  ordered: { ...USUAL, name: 'ordered', ordered: true },
  backlog: { ...USUAL, name: 'backlog', backlog: true },
  churn: { ...USUAL, name: 'churn', backlog: true, churns: true },
  triple: { ...USUAL, name: 'triple', copies: 3, backlog: true, arguments: { 'x-copies': 3 } },
  quorum: { ...USUAL, name: 'quorum', copies: 3, minCopies: 2, arguments: { 'x-queue-type': 'quorum' } },
  mortal: {
    ...USUAL,
    name: 'mortal',
    dies: true,
    arguments: {
      'x-message-ttl': 400,
      'x-max-length': 4,
      'x-max-priority': 2,
      'x-dead-letter-exchange': '',
      'x-dead-letter-routing-key': 'backlog',
    },
  },
  fleeting: { ...USUAL, name: 'fleeting', durable: false, copies: 1 },
} as const satisfies Record<string, QueueKind>;

function field(value: string | number): Field {
  return typeof value === 'number' ? { type: 'I', value } : { type: 'S', value: Buffer.from(value) };
}

/** The queue as this broker knows it, declared here if it doesn't. */
export function declare(run: Run, kind: QueueKind): QueueRecord {
  const { name, durable, dies, exclusive, autoDelete = false, arguments: table } = kind;
  const { catalog } = run.federation;
  if (dies) declare(run, QUEUES.backlog);
  const known = catalog.queues.get(VHOST, name);
  if (known !== undefined) return known;
  const encoded = encodeTable(new Map(Object.entries(table).map(([key, value]) => [key, field(value)])));
  return catalog.declareQueue({
    vhost: VHOST,
    name,
    durable,
    autoDelete,
    owner: exclusive && { ...run.federation.self, connection: 0 },
    arguments: encoded,
  });
}
