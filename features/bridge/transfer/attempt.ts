interface Window {
  /** How many messages may be in flight. */
  readonly window: number;
  /** No further message is read from the source while this many bytes are in flight. */
  readonly windowBytes: number;
}

/** One connection attempt of a bridge, from dialling to the next failure. It owns all that is opened for it. */
export class BridgeAttempt implements Window {
  readonly window: number;
  readonly windowBytes: number;
  /** Nothing more is read after a failure. Both ends stay open until `isOver`, to settle the last messages. */
  hasFailed = false;
  isOver = false;
  blockedBy: string | undefined;
  private readonly closers: (() => void)[] = [];

  /** `failed` is called only for the first failure. */
  constructor(
    { window, windowBytes }: Window,
    private readonly failed: (error: unknown, byMessage?: boolean) => void,
    private readonly blockChanged: () => void = () => {},
  ) {
    this.window = window;
    this.windowBytes = windowBytes;
  }

  /** `byMessage` means that the target closed because of a message in flight, and didn't say which. */
  fail(error: unknown, byMessage?: boolean): void {
    if (this.hasFailed) return;
    this.hasFailed = true;
    this.failed(error, byMessage);
  }

  /** Records why the target has stopped reading, or with undefined that it reads again. */
  blocked(reason: string | undefined): void {
    this.blockedBy = reason;
    if (!this.hasFailed) this.blockChanged();
  }

  /** Runs `close` when the attempt ends, or at once if it has ended. */
  onEnd(close: () => void): void {
    if (this.isOver) close();
    else this.closers.push(close);
  }

  end(): void {
    this.hasFailed = this.isOver = true;
    for (const close of this.closers.splice(0).reverse()) close();
  }
}

/** Runs one job in an attempt of its own, and rejects if that attempt fails. The attempt ends with the job. */
export async function withAttempt<Result>(
  window: Window,
  job: (attempt: BridgeAttempt) => Promise<Result>,
): Promise<Result> {
  let attempt: BridgeAttempt | undefined;
  try {
    return await new Promise((resolve, reject) => {
      attempt = new BridgeAttempt(window, reject);
      job(attempt).then(resolve, reject);
    });
  } finally {
    attempt?.end();
  }
}
