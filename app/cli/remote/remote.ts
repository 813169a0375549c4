/** A running broker, as commands reach it: through its HTTP API. */
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { dialOptions, isLoopback, messageOf, SetupError } from '../../../runtime/index.ts';
import { type Address, dialled, formatAddress, isWildcard, type Settings } from '../../settings/index.ts';
import { type RemoteFlags, settingsOf } from '../declare/index.ts';

const PATIENCE_MS = 90_000;

type Method = 'GET' | 'PUT' | 'POST' | 'DELETE';

/** The broker answered, and said no. */
export class Refusal extends SetupError {
  constructor(
    readonly status: number,
    reason: string,
  ) {
    super(reason);
  }
}

function parsed(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

/** Every failure is a `SetupError` that says what to check. */
export class Remote {
  readonly address: string;
  private readonly target: Address;
  private readonly flag: string;

  constructor(readonly settings: Settings) {
    this.target = dialled(settings.https ?? settings.http);
    this.address = formatAddress(this.target);
    this.flag = settings.https === undefined ? '--http' : '--https';
  }

  get<Answer>(route: string): Promise<Answer> {
    return this.call('GET', route);
  }

  /** Resolves with the JSON of the answer, or with undefined if it has no body. */
  async call<Answer = undefined>(method: Method, route: string, body?: object): Promise<Answer> {
    const answer = await this.textOf(await this.open(method, route, body));
    const json = parsed(answer);
    if (json === undefined && answer !== '')
      throw new SetupError(`what answers at ${this.address} is not an oigy broker: check ${this.flag}`);
    return json as Answer;
  }

  /** Resolves with a successful answer, still to be read. It fails if the broker falls silent for long. */
  async open(method: Method, route: string, body?: object): Promise<IncomingMessage> {
    const { user = 'guest', password = 'guest' } = this.settings;
    const response = await this.send(method, route, `${user}:${password}`, body).catch((error: unknown) => {
      if (error instanceof SetupError) throw error;
      const isFarAndPlain = this.settings.https === undefined && !isLoopback(this.target.host);
      const hint = isFarAndPlain
        ? '. From another machine, brokers usually take only --https, with --tls-ca'
        : '';
      throw new SetupError(
        `no HTTP API answers at ${this.address} (${messageOf(error)}): check ${this.flag}${hint}`,
      );
    });
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const { reason } = { ...(parsed(await this.textOf(response)) as { reason?: unknown }) };
    if (status === 401)
      throw new Refusal(
        status,
        `${this.address} refused the login of ${user}: set OIGY_USER and OIGY_PASSWORD`,
      );
    if (typeof reason === 'string') throw new Refusal(status, reason);
    throw new SetupError(`${this.address} answered ${status}: check ${this.flag}`);
  }

  private textOf(response: IncomingMessage): Promise<string> {
    return text(response).catch((error: unknown) => {
      throw new SetupError(`the answer of ${this.address} was cut off (${messageOf(error)})`);
    });
  }

  private async send(method: Method, route: string, auth: string, body?: object): Promise<IncomingMessage> {
    const { settings, target } = this;
    const socket =
      settings.https &&
      (await (
        await import('./trust.ts')
      ).connectSecurely(settings, target, AbortSignal.timeout(PATIENCE_MS)));
    const way =
      socket === undefined
        ? { agent: false, ...dialOptions(target.port) }
        : { createConnection: () => socket };
    const json = body && Buffer.from(JSON.stringify(body));
    const headers = json && { 'content-type': 'application/json', 'content-length': json.length };
    return new Promise((resolve, reject) => {
      const asking = request({ ...target, ...way, method, path: route, auth, headers }, resolve);
      asking.setTimeout(PATIENCE_MS, () => asking.destroy(new Error(`silent for ${PATIENCE_MS / 1000} s`)));
      asking.on('error', reject).end(json);
    });
  }
}

/** The broker that a `remoteCommand` was told to talk to. The command's own flags are not taken for settings. */
export async function remoteOf(flags: RemoteFlags): Promise<Remote> {
  const { http, https, tlsCa, config } = flags;
  const settings = await settingsOf({ http, https, tlsCa, config });
  // `--http` says to use that port, also where the file has an HTTPS one. So does OIGY_HTTP where it names a broker
  // and the file says only where its own listens: a command must not act on another broker than it was told to.
  const { OIGY_HTTP, OIGY_HTTPS } = process.env;
  const isNamed =
    Boolean(OIGY_HTTP) &&
    !OIGY_HTTPS &&
    !isWildcard(settings.http.host) &&
    isWildcard(settings.https?.host ?? '');
  const isPlain = https === undefined && (http !== undefined || isNamed);
  return new Remote(isPlain ? { ...settings, https: undefined } : settings);
}

/** A path with each name in it percent-encoded: path`/api/queues/${vhost}/${name}`. */
export function path(pieces: TemplateStringsArray, ...names: readonly string[]): string {
  return String.raw({ raw: pieces }, ...names.map(encodeURIComponent));
}
