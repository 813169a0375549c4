import type { Asker, Question } from '../../../broker/federation/index.ts';
import type { ReadonlyIdSet } from '../../../broker/model/index.ts';
import { type Ask, encode, isSequel, MAX_OPEN_BYTES, MAX_REQUESTS, SpaceRefusal } from '../model/index.ts';
import type { Request } from './operations.ts';

const NOTHING = encode({});

/** A space's unanswered requests, and what each waits for. */
export class Requests {
  readonly readers = new Set<Request>();
  readonly takers = new Set<Request>();
  readonly watchers = new Set<Request>();
  readonly blocked = new Set<Request>();
  private readonly byId = new Map<string, Request>();
  /** An `end` is answered after its request. Otherwise the next home could be asked to wait, and never to stop. */
  private readonly enders = new Map<Request, Question>();
  private bytes = 0;

  add(request: Request): void {
    if (!isSequel(request.ask) && (this.byId.size >= MAX_REQUESTS || this.bytes >= MAX_OPEN_BYTES))
      throw new SpaceRefusal('full', `the space has too many open requests (${this.byId.size})`);
    this.byId.set(request.ask.id, request);
    this.bytes += request.question.body.length;
  }

  park(request: Request, why: 'waits' | 'blocked'): void {
    const { op } = request.ask;
    if (request.isOver) return;
    if (why === 'blocked') this.blocked.add(request);
    else if (op === 'events') this.watchers.add(request);
    else (op === 'take' || op === 'update' ? this.takers : this.readers).add(request);
  }

  /** Returns whether it was parked. */
  unpark(request: Request): boolean {
    return [this.readers, this.takers, this.watchers, this.blocked].some((set) => set.delete(request));
  }

  /** Returns the request that is to stop waiting. */
  end({ id }: Ask, question: Question): Request | undefined {
    const request = this.byId.get(id);
    if (request === undefined) {
      question.answer(NOTHING);
    } else {
      request.waits = false;
      this.enders.set(request, question);
    }
    return request;
  }

  answer(request: Request, body: Buffer, lent?: ReadonlyIdSet): void {
    if (request.isOver) return;
    request.question.answer(body, lent);
    this.enders.get(request)?.answer(NOTHING);
    this.drop(request);
  }

  left(asker: Asker): void {
    for (const request of this.byId.values()) if (request.question.asker === asker) this.drop(request);
  }

  private drop(request: Request): void {
    request.isOver = true;
    this.unpark(request);
    this.enders.delete(request);
    this.byId.delete(request.ask.id);
    this.bytes -= request.question.body.length;
  }
}
