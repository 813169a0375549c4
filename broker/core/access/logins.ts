import { DecodeError, type Runtime, schema, type Timer } from '../../../runtime/index.ts';
import { BrokerError, type User } from '../api.ts';
import { type Accounts, GUEST, isAdministrator } from './accounts.ts';
import { type Passwords, passwordHashCodec } from './passwords.ts';

/** Counted from the attempt, and longer than a hash, so that the time doesn't tell whether the user exists. */
const FAILURE_DELAY_MS = 500;
const LOGGED_NAME_LENGTH = 255;

export class Logins {
  private readonly delayed = new Map<Timer, () => void>();
  private stopped = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly accounts: Accounts,
    private readonly passwords: Passwords,
  ) {}

  async login(name: string, password: string, loopback: boolean): Promise<User> {
    const { clock, log } = this.runtime;
    const answerAt = clock.now() + FAILURE_DELAY_MS;
    const isGuest = name === GUEST.name && password === 'guest' && !this.accounts.hasAdministrator;
    if (isGuest && loopback) return GUEST;
    const outcome = await this.verify(name, password);
    if (typeof outcome !== 'string') return outcome;
    const reason = isGuest ? 'guest can only connect from loopback' : outcome;
    log.warn({ user: name.slice(0, LOGGED_NAME_LENGTH), reason }, 'refused a login');
    await this.delay(answerAt - clock.now());
    throw new BrokerError('ACCESS_REFUSED', 'Login was refused. For details see the broker logfile.');
  }

  stop(): void {
    this.stopped = true;
    for (const [timer, resolve] of this.delayed) {
      timer.cancel();
      resolve();
    }
    this.delayed.clear();
  }

  /** The user, or why not. */
  private async verify(name: string, password: string): Promise<User | string> {
    const stored = this.accounts.users.entries.get(name)?.passwordHash;
    if (stored === undefined) return 'no such user';
    try {
      if (!(await this.passwords.verify(password, schema.decode(passwordHashCodec, stored))))
        return 'wrong password';
    } catch (error) {
      if (error instanceof DecodeError) return 'the password hash is of an unknown kind';
      if (error instanceof BrokerError) return error.message;
      throw error;
    }
    const account = this.accounts.users.entries.get(name);
    // The user may have changed during the hash.
    if (!account?.passwordHash?.equals(stored)) return this.verify(name, password);
    return { name, administrator: isAdministrator(account) };
  }

  private delay(delayMs: number): Promise<void> {
    if (this.stopped || delayMs <= 0) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = this.runtime.clock.after(delayMs, () => {
        this.delayed.delete(timer);
        resolve();
      });
      this.delayed.set(timer, resolve);
    });
  }
}
