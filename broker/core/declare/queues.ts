import { nameOf } from '../../../topology/index.ts';
import { type Queue, type QueueRecord, QueueRefusal, type RefusalReason } from '../../federation/index.ts';
import type { Rights } from '../access/index.ts';
import type { QueueDeclaration, QueueDescription, QueueInfo } from '../api.ts';
import { BrokerError, invalid } from '../errors.ts';
import { argumentsOf, encodeArguments } from '../fields.ts';
import type { Patience } from '../lookups.ts';
import {
  checkLength,
  checkNotReserved,
  describe,
  isHiddenQueue,
  makeQueueName,
  notFound,
  type Resource,
  withoutLineBreaks,
} from '../names.ts';
import { checkNewQueue, checkSameQueue, DEAD_LETTER_EXCHANGE } from '../queue-arguments.ts';
import { checkLimit, type DeclareParts } from './parts.ts';
import { checkQueueLimit, withDefaultType } from './vhost-rules.ts';

/** A declare starts again when the queue that it found is deleted under it. */
const DECLARE_ATTEMPTS = 3;

export type DeleteConditions = Parameters<Queue['delete']>[0];

function errorFor(reason: Exclude<RefusalReason, 'deleted'>, queue: Resource): BrokerError {
  switch (reason) {
    case 'exclusive-consumer':
      return new BrokerError('ACCESS_REFUSED', `${describe(queue)} in exclusive use`);
    case 'in-use':
      return invalid(`${describe(queue)} in use`);
    case 'not-empty':
      return invalid(`${describe(queue)} not empty`);
    case 'unavailable':
      return new BrokerError('NOT_FOUND', `failed to perform operation on ${describe(queue)} due to timeout`);
  }
}

function locked(queue: Resource): BrokerError {
  return new BrokerError(
    'RESOURCE_LOCKED',
    `cannot obtain exclusive access to locked ${describe(queue)}. It could be originally declared on another ` +
      'connection or the exclusive property value does not match that of the original declaration.',
  );
}

async function infoOf({ name }: Resource, queue: Queue): Promise<QueueInfo> {
  const { ready, consumers } = await queue.status();
  return { name, messages: ready, consumers };
}

/** One client's declares, look-ups and deletes of queues. It also tracks the client's exclusive queues. */
export class Queues {
  /** The names of this client's exclusive queues. */
  private readonly owned = new Set<string>();
  private pruneAtSize = 0;

  constructor(
    private readonly parts: DeclareParts,
    private readonly rights: Rights,
    private readonly connection: number,
  ) {}

  async declare(asked: QueueDeclaration): Promise<QueueInfo> {
    const given = withoutLineBreaks(asked.name);
    checkQueueLimit(this.parts, this.rights, given);
    const declaration = withDefaultType(this.parts, this.rights, asked);
    const queue = this.rights.resource('queue', given || makeQueueName(this.parts.runtime.random));
    if (given !== '') checkNotReserved(queue);
    checkLength('a queue name', queue.name);
    this.rights.check('configure', queue);
    for (let attempt = 0; attempt < DECLARE_ATTEMPTS; attempt++) {
      const info = await this.tryDeclare(queue, declaration);
      if (info !== undefined) return info;
    }
    throw notFound(queue);
  }

  async check(name: string): Promise<QueueInfo> {
    const queue = this.rights.resource('queue', withoutLineBreaks(name));
    this.rights.checkAny(queue);
    return this.use(queue, (found) => infoOf(queue, found));
  }

  /** Checks a publisher's target. A publisher needs no permission on the queue, and may reach an exclusive one. */
  async checkExists(name: string): Promise<void> {
    const queue = this.rights.resource('queue', name);
    if (this.find(queue) === undefined) await this.lookFor(queue, 'patient');
    if (this.find(queue) === undefined) throw notFound(queue);
  }

  describe(name: string): QueueDescription | undefined {
    const queue = this.rights.resource('queue', name);
    this.rights.checkAny(queue);
    const record = this.find(queue);
    if (record === undefined) return undefined;
    const { definition, placement } = record;
    const { durable, autoDelete, owner } = definition;
    const nameIn = (broker: string): string => nameOf(this.parts.mesh, broker);
    const where = { node: nameIn(placement.home), members: placement.holders.map(nameIn) };
    const exclusive = owner !== undefined;
    return { name, durable, autoDelete, exclusive, arguments: argumentsOf(definition), ...where };
  }

  async delete(name: string, conditions: DeleteConditions): Promise<number> {
    const { federation, tables, autoDelete } = this.parts;
    const queue = this.rights.resource('queue', withoutLineBreaks(name));
    this.rights.check('configure', queue);
    const record = await this.lookUp(queue, 'hurried');
    if (record === undefined) return 0;
    const sources = tables.sourcesOf(queue);
    const messages = await unlessDeleted(queue, federation.queue(record).delete(conditions));
    // If its home is elsewhere, the delete may not have reached this broker's catalog yet.
    if (this.find(queue) === record) await this.parts.catalog.flush();
    autoDelete.deleteUnbound(sources);
    await this.parts.commits.commit();
    return messages ?? 0;
  }

  /** Runs an operation on a queue that must exist, and turns the refusals of its home into errors for the client. */
  async use<Result extends object | number>(
    queue: Resource,
    operation: (found: Queue, record: QueueRecord) => Promise<Result>,
  ): Promise<Result> {
    const record = await this.lookUp(queue);
    if (record === undefined) throw notFound(queue);
    const result = await unlessDeleted(queue, operation(this.parts.federation.queue(record), record));
    if (result === undefined) throw notFound(queue);
    return result;
  }

  /** Like `find`, but asks other brokers about a missing queue, and throws for another client's exclusive one. */
  async lookUp(queue: Resource, patience: Patience = 'patient'): Promise<QueueRecord | undefined> {
    const known = this.find(queue);
    if (known === undefined) await this.lookFor(queue, patience);
    else if (this.isLocked(known)) await this.askOwner(known);
    const record = this.find(queue);
    if (record !== undefined && this.isLocked(record)) throw locked(queue);
    return record;
  }

  /** Looks in this broker's catalog. Hidden queues count as missing, as do exclusive ones whose broker is gone. */
  find({ vhost, name }: Resource): QueueRecord | undefined {
    const record = isHiddenQueue(name) ? undefined : this.parts.catalog.queues.get(vhost, name);
    const isAbandoned = record?.definition.owner !== undefined && !this.parts.federation.isAlive(record);
    return isAbandoned ? undefined : record;
  }

  /** Runs a task that must finish even if the client closes meanwhile. It must declare no exclusive queue. */
  async outlasting<Result>(task: (queues: Queues) => Promise<Result>): Promise<Result> {
    const rights = this.rights.copy();
    return task(new Queues(this.parts, rights, this.connection)).finally(() => rights.close());
  }

  discardOwned(): void {
    const { federation, tables, autoDelete } = this.parts;
    for (const name of this.owned) {
      const queue = this.rights.resource('queue', name);
      const record = this.parts.catalog.queues.get(queue.vhost, name);
      if (record === undefined || !this.owns(record)) continue;
      const sources = tables.sourcesOf(queue);
      federation.discard(record);
      autoDelete.deleteUnbound(sources);
    }
    this.owned.clear();
  }

  private lookFor(queue: Resource, patience: Patience): Promise<void> {
    return this.parts.lookups.ask([queue], () => this.find(queue) !== undefined, patience);
  }

  /** The owner of an exclusive queue may just have closed its connection to another broker. */
  private askOwner(record: QueueRecord): Promise<void> {
    const { catalog, lookups, mesh } = this.parts;
    if (!mesh.isFar(record.placement.home)) return catalog.flush();
    const queue = this.rights.resource('queue', record.definition.name);
    return lookups.ask([queue], () => this.find(queue) !== record);
  }

  private async tryDeclare(queue: Resource, declaration: QueueDeclaration): Promise<QueueInfo | undefined> {
    const known = this.find(queue);
    if (known !== undefined && this.isLocked(known)) await this.askOwner(known);
    const isNew = this.find(queue) === undefined;
    await (isNew ? this.create(queue, declaration) : this.parts.commits.latest);
    // Even a new queue is compared, since a simultaneous declare on another broker may have won.
    const record = this.find(queue);
    if (record === undefined) return undefined;
    if (this.isLocked(record) || declaration.exclusive !== this.owns(record)) throw locked(queue);
    const claimed = this.parts.claims.flatMap((each) => each.queueArguments?.names ?? []);
    checkSameQueue(queue, declaration, record.definition, claimed);
    if (isNew) return { name: queue.name, messages: 0, consumers: 0 };
    return unlessDeleted(queue, infoOf(queue, this.parts.federation.queue(record)));
  }

  private async create(queue: Resource, declaration: QueueDeclaration): Promise<void> {
    const { federation, claims } = this.parts;
    const { vhost, name } = queue;
    const { autoDelete, exclusive } = declaration;
    const durable = declaration.durable && !exclusive;
    // This is checked again because the client may have closed while it waited, and would leave an exclusive queue.
    this.rights.check('configure', queue);
    this.rights.checkForwardingArgument(queue, declaration.arguments, DEAD_LETTER_EXCHANGE);
    checkNewQueue(queue, declaration);
    for (const each of claims) each.queueArguments?.check(declaration.arguments, queue);
    const table = encodeArguments(declaration.arguments);
    const abandoned = this.parts.catalog.queues.get(vhost, name);
    if (abandoned !== undefined) federation.discard(abandoned);
    checkLimit(this.parts, 'queue');
    const owner = exclusive ? { ...federation.self, connection: this.connection } : undefined;
    this.parts.catalog.declareQueue({ vhost, name, durable, autoDelete, owner, arguments: table });
    if (exclusive) this.own(name);
    // An exclusive queue with a made-up name needs no commit: no declare can conflict, and a broker that meets it asks.
    if (!exclusive || declaration.name !== '') await this.parts.commits.commit();
  }

  /** Auto-deleted queues leave their names behind, so those are dropped whenever the set has doubled. */
  private own(name: string): void {
    this.owned.add(name);
    if (this.owned.size < this.pruneAtSize) return;
    for (const each of this.owned) {
      if (this.parts.catalog.queues.get(this.rights.vhost, each) === undefined) this.owned.delete(each);
    }
    this.pruneAtSize = 2 * this.owned.size;
  }

  private owns({ definition: { owner } }: QueueRecord): boolean {
    const { broker, boot } = this.parts.federation.self;
    return owner?.broker === broker && owner.boot === boot && owner.connection === this.connection;
  }

  private isLocked(record: QueueRecord): boolean {
    return record.definition.owner !== undefined && !this.owns(record);
  }
}

/** Resolves with undefined if the queue was deleted. The home's other refusals become errors for the client. */
export async function unlessDeleted<Result>(
  queue: Resource,
  answer: Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await answer;
  } catch (error) {
    if (!(error instanceof QueueRefusal)) throw error;
    if (error.reason === 'deleted') return undefined;
    throw errorFor(error.reason, queue);
  }
}
