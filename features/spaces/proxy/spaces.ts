import { createHash } from 'node:crypto';
import type { Runtime } from '../../../runtime/index.ts';
import type { Federation } from '../../../broker/federation/index.ts';
import {
  type Command,
  BEFORE_CREATION,
  COMMIT_DIGEST,
  type CompileXPath,
  conflict,
  full,
  type Label,
  LIMITS,
  nothing,
  type Result,
  SpaceRefusal,
  UNKNOWN_TRANSACTION,
} from '../model/index.ts';
import type { Access } from './access.ts';
import { MemoryBudget } from './memory-budget.ts';
import { HomeCaller, type HomeReply } from './home-caller.ts';
import { parseRequest, removes, type Request } from './request.ts';
import { SpaceTransaction } from './transaction.ts';

const DEFAULT_LEASE_MS = 30_000;

/** The digest leaves out `waitMs`, since a retry with a different wait is still the same request. */
function digestOf({ op, template, writes }: Request): string {
  const hash = createHash('sha256').update(JSON.stringify([op, template, writes]));
  return hash.digest('base64url').slice(0, 16);
}

const labelOf = (kind: string, { user }: Access, id: string, digest: string): Label => ({
  key: JSON.stringify([kind, user, id]),
  digest,
});

const labelFor = (access: Access, request: Request): Label | undefined =>
  request.requestId === undefined
    ? undefined
    : labelOf('request', access, request.requestId, digestOf(request));

const transactionKey = ({ user, vhost, name }: Access, id: string): string =>
  JSON.stringify([user, vhost, name, id]);

/** The entry point for this broker's clients to all spaces. It checks permissions and owns the open transactions. */
export class SpaceGateway {
  private readonly budget = new MemoryBudget();
  private readonly caller: HomeCaller;
  private readonly transactions = new Map<string, SpaceTransaction>();

  constructor(
    private readonly runtime: Runtime,
    federation: Federation,
    private readonly compileXPath: CompileXPath,
  ) {
    this.caller = new HomeCaller(runtime, federation, this.budget);
  }

  /** Rejects with a `SpaceRefusal`, or with what `access` throws. */
  async perform(access: Access, op: unknown, body: Readonly<Record<string, unknown>>): Promise<Result> {
    const request = parseRequest(op, body, this.compileXPath);
    if (request.op === 'write' || request.op === 'update') access.check('write');
    if (request.template !== undefined || ['scan', 'count', 'events'].includes(request.op))
      access.check('read');
    if (request.op === 'begin') return this.begin(access, request);
    if (request.op === 'cancel') return this.cancel(access, request);
    if (request.transaction !== undefined) return this.inTransaction(access, request.transaction, request);
    if (request.op === 'write') return this.write(access, request);
    const fields = { label: labelFor(access, request), writes: request.writes };
    return (await this.askHome(access, request, fields)).result;
  }

  stop(): void {
    for (const transaction of this.transactions.values()) transaction.abort();
    this.caller.stop();
  }

  private async write(access: Access, request: Request): Promise<Result> {
    const { writes } = request;
    const label = labelFor(access, request);
    const record = await access.findOrCreate();
    if (writes.length > 1 || label !== undefined)
      await this.caller.send(record, { op: 'commit', writes, label });
    else if (writes[0] !== undefined) await this.caller.publish(record, writes[0]);
    return { count: writes.length };
  }

  /** Sends a search to the home. A space that doesn't exist yet behaves like an empty one. */
  private async askHome(
    access: Access,
    request: Request,
    fields: Partial<Command>,
    signals = [access.signal],
  ): Promise<Partial<HomeReply> & { readonly result: Result }> {
    const { clock } = this.runtime;
    const { template, limit, waitMs = 0 } = request;
    const on = request.on && [...new Set([request.on].flat())];
    const op = request.op as Command['op'];
    const endMs = clock.now() + waitMs;
    const existing = await access.find();
    const record =
      existing ?? (waitMs > 0 ? await this.caller.awaitSpace(access, waitMs, signals) : undefined);
    if (record === undefined) return { result: nothing(op) };
    const cursor = request.cursor ?? (existing === undefined ? BEFORE_CREATION : undefined);
    const leftMs = Math.max(0, Math.ceil(endMs - clock.now()));
    const command = { op, template, limit, on, cursor, ...fields };
    const reply = await this.caller.send(record, command, leftMs, signals);
    if (op === 'take' && !command.borrows && command.label === undefined)
      access.undoWith?.(() => this.caller.putBack(record, reply));
    return reply;
  }

  private async cancel(access: Access, request: Request): Promise<Result> {
    const label = labelFor(access, { ...request, op: 'take' }) as Label;
    const writeLabel = labelOf('cancel', access, request.requestId as string, label.digest);
    const record = await access.find();
    return { count: Number(record !== undefined && (await this.caller.cancel(record, label, writeLabel))) };
  }

  private begin(access: Access, request: Request): Result {
    const { connection } = access;
    access.checkAny();
    if (this.transactions.size >= LIMITS.transactions)
      throw full(`this broker has ${LIMITS.transactions} open transactions, which is its limit`);
    const { leaseMs = connection === undefined ? DEFAULT_LEASE_MS : LIMITS.leaseMs } = request;
    const id = this.runtime.random.bytes(16).toString('base64url');
    const key = transactionKey(access, id);
    const transaction = new SpaceTransaction(this.runtime.clock, this.budget, leaseMs);
    this.transactions.set(key, transaction);
    const abort = (): void => void transaction.abort();
    connection?.addEventListener('abort', abort);
    transaction.signal.addEventListener('abort', () => {
      this.transactions.delete(key);
      connection?.removeEventListener('abort', abort);
    });
    return { transaction: id, leaseMs };
  }

  private async inTransaction(access: Access, id: string, request: Request): Promise<Result> {
    const { op } = request;
    const transaction = this.transactions.get(transactionKey(access, id));
    if (op === 'commit') return this.commit(access, id, transaction);
    if (op === 'abort') {
      if (transaction?.abort() === false) throw conflict('the transaction is being committed');
      return {};
    }
    if (transaction === undefined) throw new SpaceRefusal('not_found', UNKNOWN_TRANSACTION);
    transaction.renew();
    if (op === 'renew') return { leaseMs: transaction.leaseMs };
    const release = this.budget.reserve(JSON.stringify([request.template, request.writes]).length);
    try {
      return await transaction.perform(request, digestOf(request), async (asked) => {
        const signals = [access.signal, transaction.signal];
        const reply = await this.askHome(access, asked, { borrows: removes(op) }, signals);
        if (request.requestId !== undefined) return reply;
        // If the client never gets this answer, a later commit must not remove the tuple that was borrowed for it.
        if (!access.signal.aborted) {
          if (op === 'take' && reply.result.tuple) access.undoWith?.(() => void transaction.abort());
          return reply;
        }
        reply.loan?.release();
        return { result: nothing(op as Command['op']) };
      });
    } finally {
      release();
    }
  }

  /** A client may repeat a commit at any broker, which then asks the home whether the first one was made. */
  private async commit(
    access: Access,
    id: string,
    transaction: SpaceTransaction | undefined,
  ): Promise<Result> {
    const label = labelOf('transaction', access, id, COMMIT_DIGEST);
    access.checkAny();
    if (transaction === undefined) {
      const record = await access.find();
      if (record === undefined) throw new SpaceRefusal('not_found', UNKNOWN_TRANSACTION);
      return (await this.caller.send(record, { op: 'recall', label })).result;
    }
    return transaction.commit(async () => {
      const [writes, { takes }] = [Array.from(transaction.writes), transaction];
      if (writes.length > 0) access.check('write');
      if (takes.length > 0) access.check('read');
      const record = await (writes.length > 0 ? access.findOrCreate() : access.find());
      if (record !== undefined)
        return (await this.caller.send(record, { op: 'commit', label, writes, takes })).result;
      if (takes.length > 0) throw new SpaceRefusal('not_found', 'the space was deleted');
      return { count: 0 };
    });
  }
}
