import type { Attempt } from './ends.ts';

type Window = Pick<Attempt, 'window' | 'windowBytes'>;

/** An attempt as its owner sees it. */
export class OwnedAttempt implements Attempt {
  readonly window: number;
  readonly windowBytes: number;
  /** Nothing more is taken. Both ends stay open until it `isOver`, so that the last messages can be settled. */
  hasFailed = false;
  isOver = false;
  blockedBy: string | undefined;
  private readonly closers: (() => void)[] = [];

  /** `failed` is called for the first failure only. */
  constructor(
    { window, windowBytes }: Window,
    private readonly failed: Attempt['fail'],
    private readonly blockChanged: () => void = () => {},
  ) {
    this.window = window;
    this.windowBytes = windowBytes;
  }

  fail(error: unknown, byMessage?: boolean): void {
    if (this.hasFailed) return;
    this.hasFailed = true;
    this.failed(error, byMessage);
  }

  blocked(reason: string | undefined): void {
    this.blockedBy = reason;
    if (!this.hasFailed) this.blockChanged();
  }

  onEnd(close: () => void): void {
    if (this.isOver) close();
    else this.closers.push(close);
  }

  end(): void {
    this.hasFailed = this.isOver = true;
    for (const close of this.closers.splice(0).reverse()) close();
  }
}

/** Does one job in an attempt of its own, whose failure is the job's. */
export async function withAttempt<Result>(
  window: Window,
  job: (attempt: OwnedAttempt) => Promise<Result>,
): Promise<Result> {
  let attempt: OwnedAttempt | undefined;
  try {
    return await new Promise((resolve, reject) => {
      attempt = new OwnedAttempt(window, reject);
      job(attempt).then(resolve, reject);
    });
  } finally {
    attempt?.end();
  }
}
