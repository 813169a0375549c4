/** The commands for users, permissions and vhosts. */
import type { Patterns, Permission, UserListing } from '../../../broker/index.ts';
import { messageOf, SetupError } from '../../../runtime/index.ts';
import { path, type RemoteFlags, remoteOf } from '../command.ts';
import { counted, show, table, tell } from '../output.ts';
import { Remote } from '../remote.ts';
import type { VhostFlags } from './flags.ts';
import { newPassword } from './password.ts';

export const GUEST_ENDS =
  'Now that there is an administrator, guest no longer logs in: set OIGY_USER and OIGY_PASSWORD.';

export interface GrantFlags extends VhostFlags, Partial<Patterns> {
  readonly tags?: string;
}

const tagsIn = (words: readonly string[]): string[] =>
  words.flatMap((word) => word.split(/[\s,]+/)).filter((tag) => tag !== '');
const hasPatterns = ({ configure, write, read }: GrantFlags): boolean =>
  (configure ?? write ?? read) !== undefined;

function patternsOf(flags: GrantFlags): Patterns {
  const rest = hasPatterns(flags) ? '' : '.*';
  const { configure = rest, write = rest, read = rest } = flags;
  return { configure, write, read };
}

function sentenceOf({ user, vhost, ...patterns }: Permission): string {
  const allowed = Object.entries(patterns).filter(([, pattern]) => pattern !== '');
  const rights = allowed.map(([operation, pattern]) => `${operation} ${pattern}`).join(', ');
  return `In the vhost ${vhost}, ${user} may ${rights || 'only connect'}`;
}

export async function users(flags: RemoteFlags): Promise<void> {
  const remote = await remoteOf(flags);
  const [all, granted] = [
    await remote.get<UserListing[]>('/api/users'),
    await remote.get<Permission[]>('/api/permissions'),
  ];
  const listed = all.map((user) => ({
    ...user,
    permissions: granted.filter((each) => each.user === user.name),
  }));
  const rows = listed.flatMap(({ permissions, ...user }): (UserListing & Partial<Permission>)[] =>
    permissions.length === 0 ? [user] : permissions.map((permission) => ({ ...user, ...permission })),
  );
  show(flags, listed, () =>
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
    ),
  );
}

export async function add(name: string, flags: GrantFlags): Promise<void> {
  const remote = await remoteOf(flags);
  const all = await remote.get<UserListing[]>('/api/users');
  if (all.some((user) => user.name === name))
    throw new SetupError(`there is a user ${name} already: see oigy users --help for how to change it`);
  await remote.get(path`/api/vhosts/${flags.vhost}`);
  const tags = tagsIn([flags.tags ?? '']);
  const password = await newPassword();
  await remote.call('PUT', path`/api/users/${name}`, { password, tags });
  const isAdministrator = tags.includes('administrator');
  if (tags.includes('monitoring') && !isAdministrator && !hasPatterns(flags))
    return tell(flags, { name, tags, permissions: [] }, `Added ${name}, who may look and do no more.`);
  const endsGuest = isAdministrator && !all.some((user) => user.tags.includes('administrator'));
  const granter = endsGuest ? new Remote({ ...remote.settings, user: name, password }) : remote;
  const permission = { user: name, vhost: flags.vhost, ...patternsOf(flags) };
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
  await (await remoteOf(flags)).call('PUT', path`/api/permissions/${flags.vhost}/${user}`, permission);
  tell(flags, permission, sentenceOf(permission));
}

export async function revoke(user: string, flags: VhostFlags): Promise<void> {
  const { vhost } = flags;
  await (await remoteOf(flags)).call('DELETE', path`/api/permissions/${vhost}/${user}`);
  tell(flags, { user, vhost }, `${user} may no longer use the vhost ${vhost}`);
}

export async function remove(name: string, flags: RemoteFlags): Promise<void> {
  await (await remoteOf(flags)).call('DELETE', path`/api/users/${name}`);
  tell(flags, { name }, `Deleted ${name}.`);
}

export async function vhosts(flags: RemoteFlags): Promise<void> {
  const rows = await (await remoteOf(flags)).get<{ name: string }[]>('/api/vhosts');
  show(flags, rows, () => table(rows, { name: ({ name }) => name }, 'This user has no vhosts.'));
}

export async function addVhost(name: string, flags: RemoteFlags): Promise<void> {
  await (await remoteOf(flags)).call('PUT', path`/api/vhosts/${name}`);
  tell(flags, { name }, `The vhost ${name} is there.`);
}

export async function removeVhost(
  name: string,
  flags: RemoteFlags & { readonly force?: boolean },
): Promise<void> {
  const remote = await remoteOf(flags);
  const { total_count: queues } = await remote.get<{ total_count: number }>(
    path`/api/queues/${name}?page=1&page_size=1`,
  );
  if (queues > 0 && !flags.force)
    throw new SetupError(`${name} has ${counted(queues, 'queue')}: --force deletes them with their messages`);
  await remote.call('DELETE', path`/api/vhosts/${name}`);
  tell(flags, { name }, `The vhost ${name} is deleted.`);
}
