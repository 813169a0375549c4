/** Who may log in and what they may do: users, passwords, vhosts, permissions and limits, all kept in the catalog. */
export * from './accounts.ts';
export { Logins } from './logins.ts';
export { Passwords } from './passwords.ts';
export { type NameTest, nameTest, topicPattern } from './pattern.ts';
export { fromPortable, toPortable } from './portable.ts';
export { maySee, Rights } from './rights.ts';
export { keyOf } from './section.ts';
export * from './types.ts';
