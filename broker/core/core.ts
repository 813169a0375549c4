import { messageOf, type Runtime, SetupError } from '../../runtime/index.ts';
import { type Federation, isRetentionQueue } from '../federation/index.ts';
import type { Qos } from '../../features/realtime/index.ts';
import { matcherOf, SelectorError } from '../query/selector/index.ts';
import {
  type Account,
  Accounts,
  ADMINISTRATOR_TAG,
  ALL_PATTERNS,
  IMPORTER,
  newAccount,
} from './access/accounts.ts';
import { checkUser } from './access/administration.ts';
import { Logins } from './access/logins.ts';
import { Passwords } from './access/passwords.ts';
import { Rights } from './access/rights.ts';
import type { Client, Core, User } from './api.ts';
import { CoreClient } from './client.ts';
import { federationIdOf } from '../../features/bridge/bridged.ts';
import { Context, DEFAULT_LIMITS, type Limits } from './context.ts';
import { DeadLetters } from './publish/dead-letters.ts';
import type { Management } from './management/management.ts';
import { Manager } from './management/manager.ts';
import { DEFAULT_VHOST } from './names.ts';
import { loadRetention } from '../../features/retention/retained-queues.ts';
import { withoutBlindKeys } from './routing/blind-copies.ts';

interface Credentials {
  readonly name: string;
  readonly password: string;
}

export interface CoreOptions {
  readonly runtime: Runtime;
  readonly federation: Federation;
  readonly qos?: Qos;
  /** Created, with all permissions in "/", if the federation has no administrator. */
  readonly administrator?: Credentials | undefined;
  readonly limits?: Limits;
  /** What clients are told that a broker is called. By default, its id. */
  readonly nameOf?: (broker: string) => string;
}

export interface RunningCore extends Core {
  readonly management: Management;
  federationId(): string | undefined;
  /** For a login that lasts: gives the user as it is now, or undefined once it is gone or has a new password. */
  remember(user: User): () => User | undefined;
  /** As `connect`, but it doesn't count against any limit on connections. */
  connectForRequest(user: User, vhost: string): Client;
  /** For what the broker does on an administrator's standing order, such as a bridge. */
  connectAsBroker(vhost: string): Client;
  stop(): void;
}

async function firstAdministrator({ name, password }: Credentials, passwords: Passwords): Promise<Account> {
  try {
    checkUser(name, { password });
  } catch (error) {
    throw new SetupError(`The first administrator can't be created: ${messageOf(error)}.`);
  }
  return newAccount([ADMINISTRATOR_TAG], await passwords.hash(password));
}

/** Doesn't wait for the catalog to catch up, but logins do: only then is it known who the users are. */
export async function startCore(options: CoreOptions): Promise<RunningCore> {
  const {
    runtime,
    federation,
    administrator,
    limits = DEFAULT_LIMITS,
    nameOf = (broker: string) => broker,
  } = options;
  const passwords = new Passwords(runtime.random);
  const account = administrator && (await firstAdministrator(administrator, passwords));
  const context = new Context(runtime, federation, limits, nameOf, options.qos);
  const accounts = new Accounts(federation.catalog, runtime.log);
  accounts.changed.on(() => context.tables.dropEmptyGraphs((vhost) => accounts.hasVhost(vhost)));
  const logins = new Logins(runtime, accounts, passwords);
  const deadLetters = new DeadLetters(context);
  federation.useRules({
    deadLetter: deadLetters.publish.bind(deadLetters),
    async extension(record) {
      if (!isRetentionQueue(record.definition.name)) return (await context.loadSpaces()).extend;
      const { KeeperHome } = await loadRetention();
      return (queue) => new KeeperHome(context, record, queue);
    },
    attend: (summons) => context.keepers.attend(summons),
    matcher(selector) {
      try {
        const matches = matcherOf(selector);
        return (message) => matches(withoutBlindKeys(message));
      } catch (error) {
        // A client's bad selector is refused at its own broker, so this one came over a link.
        if (error instanceof SelectorError) return () => false;
        throw error;
      }
    },
  });
  let connections = 0;
  let stopped = false;
  let isCaughtUp = false;

  const ready = federation.catalog.caughtUp.then(async () => {
    isCaughtUp = true;
    if (stopped || administrator === undefined || accounts.hasAdministrator) return;
    accounts.permit({ vhost: DEFAULT_VHOST, user: administrator.name, ...ALL_PATTERNS });
    accounts.users.set(administrator.name, account);
    runtime.log.info({ user: administrator.name }, 'created the first administrator');
    await context.commit();
  });

  return {
    management: new Manager(context, accounts, passwords),
    login: (name, password, caller) => ready.then(() => logins.login(name, password, caller)),
    loginCertified: (caller) => ready.then(() => logins.loginCertified(caller)),
    federationId: () => (isCaughtUp ? federationIdOf(federation.catalog, runtime.random) : undefined),
    remember: (user) => logins.remember(user),
    connect: (user, vhost) =>
      new CoreClient(context, new Rights(accounts, user, vhost).counted(), ++connections),
    connectForRequest: (user, vhost) =>
      new CoreClient(context, new Rights(accounts, user, vhost), ++connections),
    connectAsBroker: (vhost) => new CoreClient(context, new Rights(accounts, IMPORTER, vhost), ++connections),
    stop() {
      stopped = true;
      logins.stop();
      deadLetters.stop();
      accounts.stop();
      context.stop();
    },
  };
}
