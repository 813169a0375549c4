/** Who may log in and what they may do: users, passwords, vhosts, permissions and limits, all kept in the catalog. */
export * from './accounts.ts';
export { Logins } from './logins.ts';
export { Passwords } from './passwords.ts';
export { type NameTest, nameTest } from './pattern.ts';
export { fromPortable, toPortable } from './portable.ts';
export { maySee, Rights } from './rights.ts';
export { Tag } from './tags.ts';
export { topicPattern, topicPermissionKey } from './topic-permissions.ts';
export type * from './types.ts';
