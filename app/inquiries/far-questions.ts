/**
 * Decides when questions cross far links. Whoever watches, such as a console or an exporter, is shown the last answers
 * at once, and those are renewed in the background within a small allowance of bytes for each link. Whoever asks for
 * fresh figures has the questions sent now, and waits a bounded time.
 */
import { type Clock, messageOf, oncePerTurn, type Runtime } from '../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../topology/index.ts';
import type { Cost } from './inquiries.ts';

const DAY_MS = 86_400_000;
/** What the watchers of one site may add to a link: this much in a day, and a share of what it carries anyway. */
const ALLOWANCE_BYTES_A_DAY = 100_000;
const TRAFFIC_SHARE = 0.01;
/** Answers that are missing or older than `OLD_MS` may be fetched ahead of the allowance, by up to this much. */
const ADVANCE_BYTES = 16_000;
const OLD_MS = 3_600_000;
const RECENT_MS = 10_000;
/** The packets that open, acknowledge and close a question's lane, with their headers. */
const LANE_BYTES = 1200;
const FAR_WAIT_MS = 5000;
const QUESTIONS_AT_ONCE = 8;

/** The far links by which questions leave, each named by a key. */
export interface FarRoutes {
  linkTo(broker: BrokerId): string;
  /** All that the link has ever carried, both ways. */
  carriedBytes(link: string): number;
}

export interface Question {
  readonly broker: BrokerId;
  /** A later question to the same broker with the same name replaces one that still waits. */
  readonly name: string;
  /** When the answer that it would renew came, or -Infinity. */
  readonly answeredMs: number;
  /** Asks, and keeps the answer. With a `cost`, it goes behind other traffic and counts its bytes there. */
  ask(cost?: Cost): Promise<void>;
}

/** The background questions for one link, which go one at a time and in turn. */
class LinkAccount {
  readonly waiting = new Map<string, Question>();
  isAsking = false;
  /** The bytes that have been used and that the allowance has yet to cover. */
  debtBytes = 0;
  private atMs = 0;
  private carriedBytes = 0;

  /** `share` is this broker's part of the site's allowance. */
  repay(nowMs: number, carriedBytes: number, share: number): void {
    const byTime = (ALLOWANCE_BYTES_A_DAY * (nowMs - this.atMs)) / DAY_MS;
    const byTraffic = TRAFFIC_SHARE * Math.max(0, carriedBytes - this.carriedBytes);
    this.debtBytes = Math.max(0, this.debtBytes - share * (byTime + byTraffic));
    [this.atMs, this.carriedBytes] = [nowMs, carriedBytes];
  }

  mayAsk({ answeredMs }: Question): boolean {
    return this.debtBytes <= (this.atMs - answeredMs > OLD_MS ? ADVANCE_BYTES : 0);
  }
}

export class FarQuestions {
  private readonly accounts = new Map<string, LinkAccount>();
  private readonly clock: Clock;
  private readonly serveSoon: () => void;

  constructor(
    private readonly runtime: Runtime,
    private readonly mesh: Mesh,
    private readonly routes: FarRoutes,
  ) {
    this.clock = runtime.clock;
    this.serveSoon = oncePerTurn(this.clock, () => {
      for (const [link, account] of this.accounts) void this.serve(link, account);
    });
  }

  /** Asks when the allowance permits, which is checked at each call. */
  askLater(questions: readonly Question[]): void {
    for (const question of questions) {
      const link = this.routes.linkTo(question.broker);
      const account = this.accounts.get(link) ?? new LinkAccount();
      this.accounts.set(link, account);
      const key = `${question.broker} ${question.name}`;
      if (this.clock.now() - question.answeredMs < RECENT_MS) account.waiting.delete(key);
      else account.waiting.set(key, question);
      this.serveSoon();
    }
  }

  /** Resolves when all are answered, or after `FAR_WAIT_MS`. Those that haven't been sent by then never are. */
  async askNow(questions: readonly Question[]): Promise<void> {
    if (questions.length === 0) return;
    const byLink = new Map<string, Question[]>();
    for (const question of questions.toSorted((a, b) => Math.sign(b.answeredMs - a.answeredMs) || 0)) {
      const link = this.routes.linkTo(question.broker);
      byLink.set(link, byLink.get(link) ?? []);
      byLink.get(link)?.push(question);
    }
    // The oldest answers are at the end of each list, so a repeated request gets to those that the last one missed.
    const work = async (unsent: Question[]): Promise<void> => {
      for (let next = unsent.pop(); next !== undefined; next = unsent.pop()) await this.attempt(next);
    };
    const lists = [...byLink.values()];
    const all = lists.flatMap((unsent) => Array.from({ length: QUESTIONS_AT_ONCE }, () => work(unsent)));
    await new Promise<void>((resolve) => {
      const timer = this.clock.after(FAR_WAIT_MS, resolve);
      void Promise.all(all).then(() => {
        timer.cancel();
        resolve();
      });
    });
    for (const unsent of lists) unsent.length = 0;
  }

  private async serve(link: string, account: LinkAccount): Promise<void> {
    if (account.isAsking) return;
    account.isAsking = true;
    for (let next = this.takeNext(link, account); next !== undefined; next = this.takeNext(link, account)) {
      const cost = { bytes: LANE_BYTES };
      await this.attempt(next, cost);
      account.debtBytes += cost.bytes;
    }
    account.isAsking = false;
  }

  private takeNext(link: string, account: LinkAccount): Question | undefined {
    const { mesh } = this;
    if (account.waiting.size === 0) return undefined;
    const fellows = mesh.members().filter(({ id }) => !mesh.isFar(id)).length;
    account.repay(this.clock.now(), this.routes.carriedBytes(link), 1 / fellows);
    for (const [key, question] of account.waiting) {
      const isOpen = mesh.carriesMessages(question.broker);
      if (isOpen && !account.mayAsk(question)) continue;
      account.waiting.delete(key);
      if (isOpen) return question;
    }
    return undefined;
  }

  private attempt(question: Question, cost?: Cost): Promise<void> {
    return question
      .ask(cost)
      .catch((error: unknown) =>
        this.runtime.log.error({ cause: messageOf(error) }, "a far broker's answer can't be read"),
      );
  }
}
