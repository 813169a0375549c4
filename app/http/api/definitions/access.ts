/** Imports users, vhosts and permissions. An entry that is left out must never leave a user with more rights. */
import {
  type LimitScope,
  type LimitValues,
  type Management,
  Tag,
  type User,
} from '../../../../broker/index.ts';
import { patternsIn, topicPermissionIn, userIn, vhostIn } from '../../bodies/index.ts';
import { type Entry, isEntry, refuse, required } from './file.ts';
import { type ImportReport, leaveOut, reasonOf } from './report.ts';

const NO_PASSWORD = { algorithm: '', base64: '' };
const MATCHES_NOTHING = '\\b\\B';

/** Older exports write an empty object as []. */
function limitsIn(value: unknown): LimitValues {
  if (Array.isArray(value) && value.length === 0) return {};
  return isEntry(value) ? (value as LimitValues) : refuse('limits must be an object');
}

export class AccessImport {
  private hasDefaultGuest = false;

  constructor(
    private readonly management: Management,
    private readonly actor: User,
    private readonly report: ImportReport,
    private readonly isFromRabbitMq: boolean,
  ) {}

  async user(entry: Entry): Promise<void> {
    const [name] = required(entry, 'name');
    const { password, hash, tags } = userIn(entry);
    if ((password ?? hash ?? tags) === undefined) refuse('it has neither a password nor tags');
    const isGuest = name === 'guest';
    if (
      isGuest &&
      (password === name || (hash && (await this.management.isHashOf(this.actor, name, hash))))
    ) {
      this.hasDefaultGuest = true;
      refuse('its password is well known, so it works only until there is an administrator');
    }
    // RabbitMQ lets a user of that name in only from its own machine, whatever its password.
    const allTags = new Set([...(tags ?? []), ...(isGuest && this.isFromRabbitMq ? [Tag.loopback] : [])]);
    const login = password ? { password } : { hash: hash ?? NO_PASSWORD };
    await this.management.putUser(this.actor, name, { ...login, tags: [...allTags] });
    try {
      await this.limits('user', name, entry.limits ?? {});
    } catch (error) {
      leaveOut(this.report, 'user limit', entry, reasonOf(error));
    }
  }

  async vhost(entry: Entry): Promise<void> {
    const [name] = required(entry, 'name');
    const change = vhostIn({ ...entry, ...(isEntry(entry.metadata) && entry.metadata) });
    const isStream = change.defaultQueueType === 'stream';
    await this.management.putVhost(this.actor, name, {
      ...change,
      ...(isStream && { defaultQueueType: 'classic' }),
    });
    const reason = 'a queue that names no type is classic, not a stream';
    if (isStream) leaveOut(this.report, 'default queue type', entry, reason);
  }

  /** As in RabbitMQ, a vhost that is imported into keeps its own settings. The file's are listed if they matter. */
  compareVhost(name: string, metadata: unknown): void {
    const given = vhostIn(isEntry(metadata) ? metadata : {});
    const kept = this.management.vhostSettings(name);
    const { defaultQueueType: type } = kept;
    if ((given.defaultQueueType ?? type) !== type)
      leaveOut(this.report, 'default queue type', { name }, `the vhost keeps its own, which is ${type}`);
    if (given.protectedFromDeletion && !kept.protectedFromDeletion)
      leaveOut(this.report, 'protection from deletion', { name }, 'the vhost keeps its own settings');
  }

  async permission(entry: Entry): Promise<'ignored' | undefined> {
    const [vhost, user] = required(entry, 'vhost', 'user');
    if (user === 'guest' && this.hasDefaultGuest) return 'ignored';
    await this.management.putPermission(this.actor, { vhost, user, ...patternsIn(entry) });
    return undefined;
  }

  /** A user without a topic permission may use every routing key, so a bad one is replaced by one that allows none. */
  async topicPermission(entry: Entry): Promise<'ignored' | undefined> {
    const [vhost, user, exchange] = required(entry, 'vhost', 'user', 'exchange');
    if (user === 'guest' && this.hasDefaultGuest) return 'ignored';
    try {
      await this.management.putTopicPermission(this.actor, topicPermissionIn(entry, vhost, user));
      return undefined;
    } catch (error) {
      const closed = { vhost, user, exchange, write: MATCHES_NOTHING, read: MATCHES_NOTHING };
      await this.management.putTopicPermission(this.actor, closed);
      return refuse(`${reasonOf(error)}. So the user may use no routing key on ${exchange}`);
    }
  }

  /** Sets the limits one by one, so that a limit that oigy doesn't have leaves the others in force. */
  async limits(scope: LimitScope, name: string, value: unknown): Promise<void> {
    await Promise.all(
      Object.entries(limitsIn(value)).map(([limit, most]) =>
        this.management.putLimits(this.actor, scope, name, { [limit]: most }),
      ),
    );
  }
}
