/** The SASL mechanisms of the 0-9-1 handshake: which are offered, and how each carries a name and a password. */
import { decodeText, isText } from '../../../runtime/index.ts';
import { decodeTable } from '../../codec/amqp091/index.ts';
import { textOf } from '../../core/index.ts';
import { ProtocolError } from './errors.ts';

type Credentials = readonly [name: string | undefined, password: string | undefined];

/** Reads the credentials from each mechanism's response. The order matters: clients take the first that they know. */
const MECHANISMS = new Map<string, (response: Buffer) => Credentials>([
  [
    'PLAIN',
    (response) => {
      const [, name, password, extra] = decodeText(response).split('\0');
      return [name, extra === undefined ? password : undefined];
    },
  ],
  [
    'AMQPLAIN',
    (response) => {
      const table = decodeTable(response);
      return [textOf(table.get('LOGIN')), textOf(table.get('PASSWORD'))];
    },
  ],
  ['ANONYMOUS', () => ['guest', 'guest']],
]);

/** This mechanism has no credentials: the client's TLS certificate says who it is. */
export const EXTERNAL = 'EXTERNAL';

export function mechanismNames(certified: boolean): string {
  return (certified ? [...MECHANISMS.keys()].toSpliced(-1, 0, EXTERNAL) : [...MECHANISMS.keys()]).join(' ');
}

export function credentialsOf(mechanism: string, response: Buffer): readonly [string, string] {
  const read = MECHANISMS.get(mechanism);
  if (read === undefined) {
    throw new ProtocolError('COMMAND_INVALID', `unknown authentication mechanism '${mechanism}'`);
  }
  const [name, password] = read(response);
  if (name === undefined || password === undefined) {
    throw new ProtocolError('SYNTAX_ERROR', `the ${mechanism} response has no name and password`);
  }
  if (!isText(name) || !isText(password))
    throw new ProtocolError('ACCESS_REFUSED', 'a name and password must be UTF-8');
  return [name, password];
}
