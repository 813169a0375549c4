/** The kinds of queue that simulated clients use, each chosen to exercise a different part of the federation. */
import type { QueueRecord } from '../../broker/federation/index.ts';
import { encodeTable, type Field } from '../../broker/codec/amqp091/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../broker/model/index.ts';
import type { Run } from './broker.ts';

export const VHOST = '/';

/** A queue's definition, with what the audit should expect of it and how clients treat it. */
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
  /** It belongs to the broker that declares it. Only scripted tests use `exclusive` and `autoDelete`. */
  readonly exclusive?: true;
  readonly autoDelete?: true;
}

const DEFAULTS = { durable: true, copies: 2, minCopies: 1, arguments: {} };

export const QUEUES = {
  jobs: { ...DEFAULTS, name: 'jobs' },
  ordered: { ...DEFAULTS, name: 'ordered', ordered: true },
  backlog: { ...DEFAULTS, name: 'backlog', backlog: true },
  churn: { ...DEFAULTS, name: 'churn', backlog: true, churns: true },
  triple: { ...DEFAULTS, name: 'triple', copies: 3, backlog: true, arguments: { 'x-copies': 3 } },
  quorum: { ...DEFAULTS, name: 'quorum', copies: 3, minCopies: 2, arguments: { 'x-queue-type': 'quorum' } },
  mortal: {
    ...DEFAULTS,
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
  fleeting: { ...DEFAULTS, name: 'fleeting', durable: false, copies: 1 },
} as const satisfies Record<string, QueueKind>;

/** A 0-9-1 message whose properties are empty: two bytes of flags, with none set. */
export function plainMessage(
  key: string,
  body: Buffer,
  persistent: boolean,
  priority = 0,
  exchange = '',
): Message {
  return new Message(
    MessageFormat.amqp091,
    exchange,
    key,
    persistent,
    priority,
    NO_TTL,
    Buffer.alloc(2),
    body,
  );
}

function field(value: string | number): Field {
  return typeof value === 'number' ? { type: 'I', value } : { type: 'S', value: Buffer.from(value) };
}

/** Returns this broker's record of the queue, and declares the queue first if the broker doesn't know it. */
export function declare(run: Run, kind: QueueKind): QueueRecord {
  const { name, durable, dies, exclusive, autoDelete = false, arguments: table } = kind;
  const { catalog } = run.federation;
  if (dies) declare(run, QUEUES.backlog);
  const known = catalog.queues.get(VHOST, name);
  if (known !== undefined) return known;
  const encoded = encodeTable(new Map(Object.entries(table).map(([key, value]) => [key, field(value)])));
  const owner = exclusive && { ...run.federation.self, connection: 0 };
  return catalog.declareQueue({ vhost: VHOST, name, durable, autoDelete, owner, arguments: encoded });
}
