import type { ExtensionCaller, ExtensionCall } from '../../../broker/federation/index.ts';
import type { ReadonlyIdSet } from '../../../broker/model/index.ts';
import { type Command, encode, full, isFollowUp, LIMITS } from '../model/index.ts';
import type { OpenRequest } from './operations.ts';

const NOTHING = encode({});

/** A space's unanswered requests, within their limits, sorted by what each waits for. */
export class OpenRequests {
  readonly readers = new Set<OpenRequest>();
  readonly takers = new Set<OpenRequest>();
  readonly watchers = new Set<OpenRequest>();
  readonly blocked = new Set<OpenRequest>();
  private readonly byId = new Map<string, OpenRequest>();
  /** An `end` is answered only after its request. Otherwise a new home could be resent the wait without its end. */
  private readonly endCalls = new Map<OpenRequest, ExtensionCall>();
  private bytes = 0;

  add(request: OpenRequest): void {
    if (!isFollowUp(request.command) && (this.byId.size >= LIMITS.requests || this.bytes >= LIMITS.openBytes))
      throw full(`the space has too many open requests (${this.byId.size})`);
    this.byId.set(request.command.id, request);
    this.bytes += request.call.body.length;
  }

  park(request: OpenRequest, why: 'waits' | 'blocked'): void {
    const { op } = request.command;
    if (request.isOver) return;
    if (why === 'blocked') this.blocked.add(request);
    else if (op === 'events') this.watchers.add(request);
    else (op === 'take' || op === 'update' ? this.takers : this.readers).add(request);
  }

  /** Returns whether the request was parked. */
  unpark(request: OpenRequest): boolean {
    return [this.readers, this.takers, this.watchers, this.blocked].some((set) => set.delete(request));
  }

  /** Handles an `end` command. Returns the request that must stop waiting, if it is still open. */
  end({ id }: Command, call: ExtensionCall): OpenRequest | undefined {
    const request = this.byId.get(id);
    if (request === undefined) call.answer(NOTHING);
    else {
      request.waits = false;
      this.endCalls.set(request, call);
    }
    return request;
  }

  answer(request: OpenRequest, body: Buffer, lent?: ReadonlyIdSet): void {
    if (request.isOver) return;
    request.call.answer(body, lent);
    this.endCalls.get(request)?.answer(NOTHING);
    this.drop(request);
  }

  left(caller: ExtensionCaller): void {
    for (const request of this.byId.values()) if (request.call.caller === caller) this.drop(request);
  }

  private drop(request: OpenRequest): void {
    request.isOver = true;
    this.unpark(request);
    this.endCalls.delete(request);
    this.byId.delete(request.command.id);
    this.bytes -= request.call.body.length;
  }
}
