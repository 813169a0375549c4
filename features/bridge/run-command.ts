/** What `oigy bridges` does: it lists, adds and deletes bridges through a broker's HTTP API. */
import { readFile } from 'node:fs/promises';
import { fileText } from '../../runtime/file-text/index.ts';
import { failure, SetupError } from '../../runtime/index.ts';
import type { RemoteFlags, VhostFlags } from '../../app/cli/declare/index.ts';
import { newPassword } from '../../app/cli/input/index.ts';
import { showTable, tell, vhostColumn } from '../../app/cli/output/index.ts';
import { ask, path, printList } from '../../app/cli/remote/index.ts';
import type { BridgeRow } from './routes.ts';

type Side = 'from' | 'to';

type BridgeFlags = VhostFlags & {
  readonly protocol?: string;
  readonly ca?: string;
  readonly askPassword?: boolean;
  readonly prefetch?: number;
  readonly offset?: string;
} & {
  readonly [Flag in Side | `${Side}${'Queue' | 'Exchange' | 'Address'}`]?: string;
} & { readonly [Flag in `${Side}Key`]?: string[] };

function endText(end: object): string {
  const { url, queue, exchange, address } = end as Record<string, string | undefined>;
  const named = queue === undefined ? "each message's exchange" : `queue ${queue}`;
  const node = exchange === undefined ? (address ?? named) : `exchange ${exchange || '(default)'}`;
  return url === undefined ? node : `${node} on ${[url].flat().join(' or ')}`;
}

export async function list(flags: RemoteFlags): Promise<void> {
  await printList<BridgeRow>(flags, '/api/bridges', (rows) => {
    const columns = {
      ...vhostColumn(rows),
      name: ({ name }: BridgeRow) => name,
      home: ({ node }: BridgeRow) => node,
      from: ({ source }: BridgeRow) => endText(source),
      to: ({ target }: BridgeRow) => endText(target),
      forwarded: ({ forwarded }: BridgeRow) => forwarded,
      refused: ({ refused }: BridgeRow) => refused,
      state: ({ state, reason }: BridgeRow) => (reason === null ? state : `${state}: ${reason}`),
    };
    showTable(flags, rows, columns, 'There are no bridges.');
  });
}

async function withPassword(text: string): Promise<string> {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url === undefined || url.username === '' || url.password !== '')
    throw new SetupError(
      '--ask-password takes a URL with a user and no password, such as amqps://edge@dc.example',
    );
  url.password = encodeURIComponent(await newPassword());
  return url.href;
}

export async function add(name: string, flags: BridgeFlags): Promise<void> {
  const { protocol, prefetch, vhost } = flags;
  if ((flags.from === undefined) === (flags.to === undefined))
    throw new SetupError("give the other broker's URL as either --from or --to");
  const ca = flags.ca && (await readFile(flags.ca).then(fileText, failure(`can't read --ca ${flags.ca}`)));
  const given = (flags.from ?? flags.to) as string;
  const url = flags.askPassword ? await withPassword(given) : given;
  const endOf = (side: Side): object => ({
    ...(flags[side] !== undefined && { url, protocol, ca }),
    queue: flags[`${side}Queue`],
    exchange: flags[`${side}Exchange`],
    routing_key: flags[`${side}Key`],
    address: flags[`${side}Address`],
  });
  const offset = /^\d+$/.test(flags.offset ?? '') ? Number(flags.offset) : flags.offset;
  const body = { source: { ...endOf('from'), offset }, target: endOf('to'), prefetch };
  await ask(flags, 'PUT', path`/api/bridges/${vhost}/${name}`, body);
  tell(
    flags,
    { vhost, name },
    `The bridge ${name} is set up. "oigy bridges" says whether it reaches the other broker.`,
  );
}

export async function remove(name: string, flags: VhostFlags): Promise<void> {
  await ask(flags, 'DELETE', path`/api/bridges/${flags.vhost}/${name}`);
  tell(flags, { vhost: flags.vhost, name }, `The bridge ${name} is deleted.`);
}
