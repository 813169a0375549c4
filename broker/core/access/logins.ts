import { DecodeError, type Runtime, schema, type Timer } from '../../../runtime/index.ts';
import type { Caller, User } from '../api.ts';
import { BrokerError } from '../errors.ts';
import { type Accounts, GUEST, isAdministrator } from './accounts.ts';
import { type Passwords, passwordHashCodec } from './passwords.ts';
import { Tag } from './types.ts';
import { KeyedSemaphore } from './keyed-semaphore.ts';

/**
 * How long a failed login takes. It must be longer than a hash, or the time would tell whether the user exists. So on a
 * slow machine it grows to half as much again as the slowest check.
 */
const FAILURE_DELAY_MS = { least: 500, most: 2000 };
const LONGEST_NAME = 255;
const TOO_MANY = 'too many logins from this address are waiting: try again later';
const REFUSED = 'Login was refused. For details see the broker logfile.';
/** This is more than one, so that a program with an old password doesn't hold up others at its address. */
const USERS_AT_ONCE_PER_ADDRESS = 4;
/** How long a login waits for its turn. It is less than a handshake may take, so the client still hears the refusal. */
const TURN_PATIENCE_MS = 8000;

/** The user, or the reason for a refusal, which goes only to the log. */
type Outcome = User | string;

/**
 * Checks logins and slows down guessing. Attempts from one address at one user take turns, and one that fails keeps its
 * turn for the delay. So guesses gain nothing by coming in parallel, by hanging up early or by changing protocol, and
 * other addresses don't wait.
 */
export class Logins {
  private readonly delayed = new Map<Timer, () => void>();
  private readonly byUser: KeyedSemaphore;
  private readonly byAddress: KeyedSemaphore;
  private failureDelayMs = FAILURE_DELAY_MS.least;
  private stopped = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly accounts: Accounts,
    private readonly passwords: Passwords,
  ) {
    this.byUser = new KeyedSemaphore(runtime.clock, 1);
    this.byAddress = new KeyedSemaphore(runtime.clock, USERS_AT_ONCE_PER_ADDRESS);
  }

  async login(name: string, password: string, caller: Caller): Promise<User> {
    const isGuest = name === GUEST.name && password === 'guest' && !this.accounts.hasAdministrator;
    if (isGuest && caller.local) return GUEST;
    return this.attempt(name, caller, async () => {
      const outcome = await this.verify(name, password);
      const isTooFar = typeof outcome === 'string' ? isGuest : this.isTooFar(name, caller);
      return isTooFar ? `${name} can only connect from loopback` : outcome;
    });
  }

  async loginCertified(caller: Caller): Promise<User> {
    const { certifiedName: name } = caller;
    if (name === undefined) return this.attempt('', caller, async () => 'no trusted certificate');
    const account = this.accounts.users.entries.get(name);
    if (this.isTooFar(name, caller))
      return this.attempt(name, caller, async () => `${name} can only connect from loopback`);
    if (account !== undefined) return { name, administrator: isAdministrator(account) };
    return this.attempt(name, caller, async () => "no user has the certificate's name");
  }

  remember(user: User): () => User | undefined {
    if (user === GUEST) return () => (this.accounts.exists(GUEST) ? GUEST : undefined);
    const { name } = user;
    const hash = this.accounts.users.entries.get(name)?.passwordHash;
    return () => {
      const account = this.accounts.users.entries.get(name);
      const isSame = hash !== undefined && account?.passwordHash?.equals(hash);
      return isSame ? { name, administrator: isAdministrator(account) } : undefined;
    };
  }

  stop(): void {
    this.stopped = true;
    this.byUser.clear();
    this.byAddress.clear();
    for (const [timer, resolve] of this.delayed) {
      timer.cancel();
      resolve();
    }
    this.delayed.clear();
  }

  private isTooFar(name: string, { local }: Caller): boolean {
    return !local && this.accounts.users.entries.get(name)?.tags.includes(Tag.loopback) === true;
  }

  private async attempt(name: string, { address }: Caller, check: () => Promise<Outcome>): Promise<User> {
    const { clock, log } = this.runtime;
    const who = { user: name.slice(0, LONGEST_NAME), client: address };
    const until = clock.now() + TURN_PATIENCE_MS;
    const outcome = await this.byUser.pass(`${address} ${who.user}`, until, () =>
      this.byAddress.pass(address, until, async () => {
        const startMs = clock.now();
        const checked = await check();
        const neededMs = Math.min(1.5 * (clock.now() - startMs), FAILURE_DELAY_MS.most);
        this.failureDelayMs = Math.max(this.failureDelayMs, neededMs);
        if (typeof checked !== 'string') return checked;
        log.warn({ ...who, reason: checked }, 'refused a login');
        await this.delay(startMs + this.failureDelayMs - clock.now());
        return checked;
      }),
    );
    if (typeof outcome === 'object') return outcome;
    throw new BrokerError('ACCESS_REFUSED', outcome === undefined ? TOO_MANY : REFUSED);
  }

  private async verify(name: string, password: string): Promise<Outcome> {
    const { entries } = this.accounts.users;
    const stored = entries.get(name)?.passwordHash;
    if (stored === undefined) return entries.has(name) ? 'the user has no password' : 'no such user';
    try {
      if (!(await this.passwords.verify(password, schema.decode(passwordHashCodec, stored))))
        return 'wrong password';
    } catch (error) {
      if (error instanceof DecodeError) return 'the password hash is of an unknown kind';
      if (error instanceof BrokerError) return error.message;
      throw error;
    }
    const account = entries.get(name);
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
