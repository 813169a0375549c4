import { createHash } from 'node:crypto';
import type { Runtime } from '../../../runtime/index.ts';
import type { Federation } from '../../../broker/federation/index.ts';
import {
  type Ask,
  BEFORE_CREATION,
  COMMIT_DIGEST,
  type CompileXPath,
  type Label,
  MAX_LEASE_MS,
  MAX_TRANSACTIONS,
  nothing,
  type Result,
  SpaceRefusal,
  UNKNOWN_TRANSACTION,
  USUAL_LEASE_MS,
} from '../model/index.ts';
import type { Access } from './access.ts';
import { Allowance } from './allowance.ts';
import { Caller, type Consulted } from './caller.ts';
import { parseRequest, removes, type Request } from './request.ts';
import { Transaction } from './transaction.ts';

/** A retry may wait for another time, and is still the same request. */
function digestOf({ op, template, writes }: Request): string {
  const hash = createHash('sha256').update(JSON.stringify([op, template, writes]));
  return hash.digest('base64url').slice(0, 16);
}

const labelOf = (kind: string, { user }: Access, id: string, digest: string): Label => ({
  key: JSON.stringify([kind, user, id]),
  digest,
});

const transactionKey = ({ user, vhost, name }: Access, id: string): string =>
  JSON.stringify([user, vhost, name, id]);

/** What this broker's clients do to spaces, wherever their homes are. */
export class SpaceGateway {
  private readonly allowance = new Allowance();
  private readonly caller: Caller;
  private readonly transactions = new Map<string, Transaction>();

  constructor(
    private readonly runtime: Runtime,
    federation: Federation,
    private readonly compileXPath: CompileXPath,
  ) {
    this.caller = new Caller(runtime, federation, this.allowance);
  }

  /** Rejects with a `SpaceRefusal`, or with what `access` throws. */
  async perform(access: Access, op: unknown, body: Readonly<Record<string, unknown>>): Promise<Result> {
    const request = parseRequest(op, body, this.compileXPath);
    if (request.op === 'write' || request.op === 'update') access.check('write');
    if (request.template !== undefined || ['scan', 'count', 'events'].includes(request.op))
      access.check('read');
    if (request.op === 'begin') return this.begin(access, request);
    if (request.op === 'cancel') return this.cancel(access, request);
    if (request.transaction !== undefined) return this.within(access, request.transaction, request);
    return request.op === 'write' ? this.write(access, request) : this.search(access, request);
  }

  stop(): void {
    for (const transaction of this.transactions.values()) transaction.abort();
    this.caller.stop();
  }

  private labelFor(access: Access, request: Request): Label | undefined {
    const { requestId } = request;
    return requestId === undefined ? undefined : labelOf('request', access, requestId, digestOf(request));
  }

  private async write(access: Access, request: Request): Promise<Result> {
    const { writes } = request;
    const label = this.labelFor(access, request);
    const record = await access.findOrCreate();
    if (writes.length > 1 || label !== undefined)
      await this.caller.ask(record, { op: 'commit', writes, label });
    else if (writes[0] !== undefined) await this.caller.publish(record, writes[0]);
    return { count: writes.length };
  }

  private async search(access: Access, request: Request): Promise<Result> {
    const label = this.labelFor(access, request);
    return (await this.consult(access, request, { label, writes: request.writes })).result;
  }

  /** A space that doesn't exist yet is like an empty one. */
  private async consult(
    access: Access,
    request: Request,
    fields: Partial<Ask>,
    signals = [access.signal],
  ): Promise<Partial<Consulted> & { readonly result: Result }> {
    const { clock } = this.runtime;
    const { template, limit, on } = request;
    const op = request.op as Ask['op'];
    const endMs = clock.now() + request.waitMs;
    const existing = await access.find();
    const record =
      existing ??
      (request.waitMs > 0 ? await this.caller.awaitSpace(access, request.waitMs, signals) : undefined);
    if (record === undefined)
      return {
        result: op === 'events' ? { events: [], cursor: BEFORE_CREATION, missed: false } : nothing(op),
      };
    const cursor = request.cursor ?? (existing === undefined ? BEFORE_CREATION : undefined);
    const waitMs = Math.max(0, Math.ceil(endMs - clock.now()));
    const ask = { op, template, limit, on, cursor, ...fields };
    const consulted = await this.caller.ask(record, ask, waitMs, signals);
    if (op === 'take' && !ask.borrows && ask.label === undefined)
      access.undoWith?.(() => this.caller.putBack(record, consulted));
    return consulted;
  }

  private async cancel(access: Access, request: Request): Promise<Result> {
    const label = this.labelFor(access, { ...request, op: 'take' }) as Label;
    const writeLabel = labelOf('cancel', access, request.requestId as string, label.digest);
    const record = await access.find();
    return { count: Number(record !== undefined && (await this.caller.cancel(record, label, writeLabel))) };
  }

  private begin(access: Access, request: Request): Result {
    const { connection } = access;
    access.checkAny();
    if (this.transactions.size >= MAX_TRANSACTIONS)
      throw new SpaceRefusal(
        'full',
        `this broker has ${MAX_TRANSACTIONS} open transactions, which is its limit`,
      );
    const { leaseMs = connection === undefined ? USUAL_LEASE_MS : MAX_LEASE_MS } = request;
    const id = this.runtime.random.bytes(16).toString('base64url');
    const key = transactionKey(access, id);
    const transaction = new Transaction(this.runtime.clock, this.allowance, leaseMs);
    this.transactions.set(key, transaction);
    const abort = (): void => void transaction.abort();
    connection?.addEventListener('abort', abort);
    transaction.signal.addEventListener('abort', () => {
      this.transactions.delete(key);
      connection?.removeEventListener('abort', abort);
    });
    return { transaction: id, leaseMs };
  }

  private async within(access: Access, id: string, request: Request): Promise<Result> {
    const { op } = request;
    const transaction = this.transactions.get(transactionKey(access, id));
    if (op === 'commit') return this.commit(access, id, transaction);
    if (op === 'abort') {
      if (transaction?.abort() === false)
        throw new SpaceRefusal('conflict', 'the transaction is being committed');
      return {};
    }
    if (transaction === undefined) throw new SpaceRefusal('not_found', UNKNOWN_TRANSACTION);
    transaction.renew();
    if (op === 'renew') return { leaseMs: transaction.leaseMs };
    const giveBack = this.allowance.take(JSON.stringify([request.template, request.writes]).length);
    try {
      return await transaction.perform(request, digestOf(request), async (asked) => {
        const signals = [access.signal, transaction.signal];
        const consulted = await this.consult(access, asked, { borrows: removes(op) }, signals);
        if (request.requestId !== undefined) return consulted;
        // A commit must not remove what its client never heard of.
        if (!access.signal.aborted) {
          if (op === 'take' && consulted.result.tuple) access.undoWith?.(() => void transaction.abort());
          return consulted;
        }
        consulted.loan?.release();
        return { result: nothing(op as Ask['op']) };
      });
    } finally {
      giveBack();
    }
  }

  /** A commit can be repeated at any broker, to learn what became of it. */
  private async commit(access: Access, id: string, transaction: Transaction | undefined): Promise<Result> {
    const label = labelOf('transaction', access, id, COMMIT_DIGEST);
    access.checkAny();
    if (transaction === undefined) {
      const record = await access.find();
      if (record === undefined) throw new SpaceRefusal('not_found', UNKNOWN_TRANSACTION);
      return (await this.caller.ask(record, { op: 'recall', label })).result;
    }
    return transaction.commit(async () => {
      const [writes, { takes }] = [Array.from(transaction.writes), transaction];
      if (writes.length > 0) access.check('write');
      if (takes.length > 0) access.check('read');
      const record = await (writes.length > 0 ? access.findOrCreate() : access.find());
      if (record !== undefined)
        return (await this.caller.ask(record, { op: 'commit', label, writes, takes })).result;
      if (takes.length > 0) throw new SpaceRefusal('not_found', 'the space was deleted');
      return { count: 0 };
    });
  }
}
export { SpaceGateway as Spaces };
