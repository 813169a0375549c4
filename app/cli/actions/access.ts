/** What `oigy users` and `oigy vhosts` do, through a broker's HTTP API. */
import type { Patterns, Permission, TopicPermission, UserListing } from '../../../broker/index.ts';
import { messageOf, SetupError } from '../../../runtime/index.ts';
import type { RemoteFlags, VhostFlags } from '../declare/index.ts';
import { newPassword } from '../input/index.ts';
import { counted, say, show, showTable, table, tell } from '../output/index.ts';
import { ask, path, Remote, remoteOf } from '../remote/index.ts';
import { checkedPattern, KNOWN_TAGS, tagsIn } from './access-checks.ts';

export const GUEST_ENDS =
  'Now that there is an administrator, guest no longer logs in: set OIGY_USER and OIGY_PASSWORD.';

interface GrantFlags extends VhostFlags, Partial<Patterns> {
  readonly tags?: readonly string[];
}

const hasPatterns = ({ configure, write, read }: GrantFlags): boolean =>
  (configure ?? write ?? read) !== undefined;

/** With no pattern given, everything is allowed. With any, those left out allow nothing. */
function patternsOf(flags: GrantFlags): Patterns {
  const rest = hasPatterns(flags) ? '' : '.*';
  const { configure = rest, write = rest, read = rest } = flags;
  return {
    configure: checkedPattern('configure', configure),
    write: checkedPattern('write', write),
    read: checkedPattern('read', read),
  };
}

function sentenceOf({ user, vhost, ...patterns }: Permission): string {
  const allowed = Object.entries(patterns).filter(([, pattern]) => pattern !== '');
  const rights = allowed.map(([operation, pattern]) => `${operation} ${pattern}`).join(', ');
  return `In the vhost ${vhost}, ${user} may ${rights || 'only connect'}`;
}

export async function users(flags: RemoteFlags): Promise<void> {
  const remote = await remoteOf(flags);
  const all = await remote.get<UserListing[]>('/api/users');
  const granted = await remote.get<Permission[]>('/api/permissions');
  // Brokers of version 0.1.0 have no route for topic permissions.
  const topics = await remote.listUnless<TopicPermission>(404, '/api/topic-permissions');
  const listed = all.map((user) => ({
    ...user,
    permissions: granted.filter((each) => each.user === user.name),
    topic_permissions: topics.filter((each) => each.user === user.name),
  }));
  const rows = listed.flatMap(({ permissions, ...user }): (UserListing & Partial<Permission>)[] =>
    permissions.length === 0 ? [user] : permissions.map((permission) => ({ ...user, ...permission })),
  );
  show(flags, listed, () => {
    table(
      rows,
      {
        name: ({ name }) => name,
        tags: ({ tags }) => tags,
        vhost: ({ vhost }) => vhost,
        configure: ({ configure }) => configure,
        write: ({ write }) => write,
        read: ({ read }) => read,
      },
      'There are no users but guest, who logs in from this machine until there is an administrator.',
    );
    if (topics.length === 0) return;
    say('\nRouting keys:');
    table(
      topics,
      {
        name: ({ user }) => user,
        vhost: ({ vhost }) => vhost,
        exchange: ({ exchange }) => exchange,
        write: ({ write }) => write,
        read: ({ read }) => read,
      },
      '',
    );
  });
}

export async function add(name: string, flags: GrantFlags): Promise<void> {
  const tags = tagsIn(flags.tags ?? []);
  const permission = { user: name, vhost: flags.vhost, ...patternsOf(flags) };
  const isAdministrator = tags.includes('administrator');
  const onlyLooks = tags.includes('monitoring') && !isAdministrator && !hasPatterns(flags);
  // People often expect a tag to restrict a user. An unknown tag would leave the user with every permission.
  const isUnknown = tags.length === 0 || tags.some((each) => !KNOWN_TAGS.includes(each));
  if (flags.tags !== undefined && isUnknown && !hasPatterns(flags) && !onlyLooks && !isAdministrator)
    throw new SetupError(
      `--tags "${tags.join(',')}" gives no role, so ${name} could do everything in the vhost: give ${KNOWN_TAGS.join(', ')}, or the patterns --configure, --write and --read`,
    );
  const remote = await remoteOf(flags);
  const all = await remote.get<UserListing[]>('/api/users');
  if (all.some((user) => user.name === name))
    throw new SetupError(`there is a user ${name} already: see oigy users --help for how to change it`);
  await remote.get(path`/api/vhosts/${flags.vhost}`);
  const password = await newPassword();
  await remote.call('PUT', path`/api/users/${name}`, { password, tags });
  if (onlyLooks)
    return tell(flags, { name, tags, permissions: [] }, `Added ${name}, who may look and do no more.`);
  const endsGuest = isAdministrator && !all.some((user) => user.tags.includes('administrator'));
  // The first administrator ends guest's login, so the permission is granted as the new user.
  const granter = endsGuest ? new Remote({ ...remote.settings, user: name, password }) : remote;
  await granter
    .call('PUT', path`/api/permissions/${flags.vhost}/${name}`, permission)
    .catch((error: unknown) => {
      throw new SetupError(
        `added ${name}, but without permissions (${messageOf(error)}): see oigy users permit`,
      );
    });
  tell(flags, { name, tags, permissions: [permission] }, `Added ${name}. ${sentenceOf(permission)}`);
  if (endsGuest && !flags.json) tell(flags, undefined, GUEST_ENDS);
}

export async function password(name: string, flags: RemoteFlags): Promise<void> {
  const remote = await remoteOf(flags);
  await remote.get(path`/api/users/${name}`);
  await remote.call('PUT', path`/api/users/${name}`, { password: await newPassword() });
  tell(flags, { name }, `${name} has a new password. Its open connections stay open.`);
}

export async function tag(name: string, words: readonly string[], flags: RemoteFlags): Promise<void> {
  const remote = await remoteOf(flags);
  const tags = tagsIn(words);
  await remote.get(path`/api/users/${name}`);
  await remote.call('PUT', path`/api/users/${name}`, { tags });
  tell(flags, { name, tags }, `The tags of ${name} are now: ${tags.join(', ') || 'none'}`);
}

export async function permit(user: string, flags: GrantFlags): Promise<void> {
  const permission = { user, vhost: flags.vhost, ...patternsOf(flags) };
  const remote = await remoteOf(flags);
  const granted = hasPatterns(flags)
    ? []
    : await remote.get<Permission[]>(path`/api/users/${user}/permissions`);
  const before = granted.find(({ vhost }) => vhost === flags.vhost);
  if (before !== undefined && [before.configure, before.write, before.read].some((each) => each !== '.*'))
    throw new SetupError(
      `${user} has narrower permissions in the vhost ${flags.vhost}: to allow everything, give --configure '.*' --write '.*' --read '.*'`,
    );
  await remote.call('PUT', path`/api/permissions/${flags.vhost}/${user}`, permission);
  tell(flags, permission, sentenceOf(permission));
}

export async function revoke(user: string, flags: VhostFlags): Promise<void> {
  const { vhost } = flags;
  await ask(flags, 'DELETE', path`/api/permissions/${vhost}/${user}`);
  tell(flags, { user, vhost }, `${user} may no longer use the vhost ${vhost}`);
}

export async function limitTopics(user: string, exchange: string, flags: GrantFlags): Promise<void> {
  if (!hasPatterns(flags))
    throw new SetupError('give --write, --read or both: the routing keys that the user may use');
  const { vhost } = flags;
  const { write, read } = patternsOf(flags);
  const remote = await remoteOf(flags);
  // The exchange is looked up first, because a limit on a misspelt name would restrict nothing.
  const { type } = await remote.get<{ type: string }>(path`/api/exchanges/${vhost}/${exchange}`);
  if (type !== 'topic')
    throw new SetupError(`${exchange} is a ${type} exchange, and only a topic exchange checks routing keys`);
  const permission = { user, vhost, exchange, write, read };
  await remote.call('PUT', path`/api/topic-permissions/${vhost}/${user}`, permission);
  tell(
    flags,
    permission,
    `On ${exchange}, ${user} may publish with ${write || 'no key'} and bind with ${read || 'no key'}`,
  );
}

export async function unlimitTopics(user: string, exchange: string, flags: VhostFlags): Promise<void> {
  const { vhost } = flags;
  await ask(flags, 'DELETE', path`/api/topic-permissions/${vhost}/${user}/${exchange}`);
  tell(flags, { user, vhost, exchange }, `On ${exchange}, ${user} may now use any routing key.`);
}

export async function remove(name: string, flags: RemoteFlags): Promise<void> {
  await ask(flags, 'DELETE', path`/api/users/${name}`);
  tell(flags, { name }, `Deleted ${name}.`);
}

type ChangeVhostFlags = RemoteFlags & { readonly defaultQueueType?: string; readonly force?: boolean };

interface VhostRow {
  readonly name: string;
  readonly default_queue_type?: string;
  readonly protected_from_deletion?: boolean;
}

export async function vhosts(flags: RemoteFlags): Promise<void> {
  const rows = await ask<VhostRow[]>(flags, 'GET', '/api/vhosts');
  showTable(
    flags,
    rows,
    {
      name: ({ name }) => name,
      'queue type': (row) => row.default_queue_type,
      protected: (row) => row.protected_from_deletion,
    },
    'This user has no vhosts.',
  );
}

export async function addVhost(name: string, flags: ChangeVhostFlags): Promise<void> {
  const body = { default_queue_type: flags.defaultQueueType };
  await ask(flags, 'PUT', path`/api/vhosts/${name}`, body);
  tell(flags, { name }, `The vhost ${name} is there.`);
}

export async function protectVhost(isProtected: boolean, name: string, flags: RemoteFlags): Promise<void> {
  await ask(flags, isProtected ? 'POST' : 'DELETE', path`/api/vhosts/${name}/deletion/protection`);
  tell(
    flags,
    { name, protected_from_deletion: isProtected },
    `The vhost ${name} ${isProtected ? "can't" : 'can'} be deleted now.`,
  );
}

export async function removeVhost(name: string, flags: ChangeVhostFlags): Promise<void> {
  const remote = await remoteOf(flags);
  const { total_count: queues } = await remote.get<{ total_count: number }>(
    path`/api/queues/${name}?page=1&page_size=1`,
  );
  if (queues > 0 && !flags.force)
    throw new SetupError(`${name} has ${counted(queues, 'queue')}: --force deletes them with their messages`);
  await remote.call('DELETE', path`/api/vhosts/${name}`);
  tell(flags, { name }, `The vhost ${name} is deleted.`);
}
