import type { Table } from '../../../broker/codec/amqp091/index.ts';
import {
  argumentsOf,
  BrokerError,
  type ClientParts,
  type CoreParts,
  checkLength,
  describe,
  invalid,
  type QueueAccess,
  type Resource,
} from '../../../broker/core/index.ts';
import type { QueueDefinition, QueueRecord } from '../../../broker/federation/index.ts';
import type { Access } from '../proxy/index.ts';

const SPACE = 'x-space';
const NEW_SPACE = { durable: true, exclusive: false, autoDelete: false };
const SPACE_ARGUMENTS: Table = new Map([[SPACE, { type: 't', value: true }]]);

/** The spaces that every reachable broker knows of, and that any client may use. */
const established = new WeakSet<QueueDefinition>();

/** One request's access to a space. It checks the permissions of the space's queue, and finds or creates that queue. */
export class SpaceAccess implements Access {
  readonly user: string;
  readonly vhost: string;
  private readonly queue: Resource;
  private reads = false;

  constructor(
    private readonly core: Pick<CoreParts, 'commits'>,
    private readonly client: ClientParts,
    readonly name: string,
    readonly signal: AbortSignal,
    readonly connection: AbortSignal | undefined,
    readonly undoWith?: (undo: () => void) => void,
  ) {
    checkLength("a space's name", name);
    if (name === '' || /[\r\n]/.test(name))
      throw invalid("a space's name can't be empty or have a line break");
    this.user = client.rights.user.name;
    this.vhost = client.rights.vhost;
    this.queue = client.rights.resource('queue', name);
  }

  /** Whether the user has lost the permission to see what it asked for. */
  get isRevoked(): boolean {
    return this.reads && !this.client.rights.allows('read', this.queue);
  }

  check(operation: 'read' | 'write'): void {
    this.client.rights.check(operation, this.queue);
    this.reads ||= operation === 'read';
  }

  checkAny(): void {
    this.client.rights.checkAny(this.queue);
  }

  checkAgain(): void {
    if (this.reads) this.client.rights.check('read', this.queue);
  }

  async find(): Promise<QueueRecord | undefined> {
    const known = this.client.queues.find(this.queue);
    if (known !== undefined && established.has(known.definition)) return known;
    // A space that is being declared here may yet lose to one that is being declared elsewhere.
    await this.core.commits.latest;
    const record = await this.client.queues.lookUp(this.queue);
    if (record === undefined) return undefined;
    if (argumentsOf(record.definition).get(SPACE)?.value === true) {
      if (record.definition.owner === undefined && record === known) established.add(record.definition);
      return record;
    }
    throw invalid(`${describe(this.queue)} is not a space: it has no ${SPACE} argument`);
  }

  /** The space is created even if the client closes meanwhile, since a write counts even if a close follows it. */
  async findOrCreate(): Promise<QueueRecord> {
    const known = this.client.queues.find(this.queue);
    if (known !== undefined && established.has(known.definition)) return known;
    return this.client.queues.outlasting((queues) => this.findOrDeclare(queues));
  }

  private async findOrDeclare(queues: QueueAccess): Promise<QueueRecord> {
    const known = await this.find();
    if (known !== undefined) return known;
    try {
      await queues.declare({ ...NEW_SPACE, name: this.name, arguments: SPACE_ARGUMENTS });
    } catch (error) {
      // Another client may have declared it meanwhile, with arguments of its own.
      if (this.client.queues.find(this.queue) === undefined) throw error;
    }
    const record = await this.find();
    if (record !== undefined) return record;
    throw new BrokerError('NOT_FOUND', `${describe(this.queue)} was deleted`);
  }
}
