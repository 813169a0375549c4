/** What commands read from standard input or a file: message bodies, definitions and passwords, each up to a limit. */
export { newPassword } from './password.ts';
export { linesOf, readAll } from './streams.ts';
