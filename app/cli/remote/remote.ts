/** The client of a broker's HTTP API, which nearly every command uses. */
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { dialOptions, failure, isLoopback, SetupError } from '../../../runtime/index.ts';
import { Staleness } from '../../http/rows/index.ts';
import { type Address, dialled, formatAddress, isWildcard, type Settings } from '../../settings/index.ts';
import { type RemoteFlags, settingsOf } from '../declare/index.ts';

const TIMEOUT_MS = 90_000;

type Method = 'GET' | 'PUT' | 'POST' | 'DELETE';

/** An error that the broker itself answered with, as opposed to a failure to reach it. */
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

/** Sends requests to one broker, with the login from the settings. Every failure is a `SetupError` with advice. */
export class Remote {
  readonly address: string;
  /** What the answers so far have said of old or missing figures. */
  readonly staleness = new Staleness();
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

  /** Gets a list, which counts as empty if the broker refuses with this status. */
  listUnless<Row>(status: number, route: string): Promise<Row[]> {
    return this.get<Row[]>(route).catch((error: unknown) => {
      if (error instanceof Refusal && error.status === status) return [];
      throw error;
    });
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
  private async open(method: Method, route: string, body?: object): Promise<IncomingMessage> {
    const { user = 'guest', password = 'guest' } = this.settings;
    const isFarAndPlain = this.settings.https === undefined && !isLoopback(this.target.host);
    const hint = isFarAndPlain
      ? '. From another machine, brokers usually take only --https, with --tls-ca'
      : '';
    const unanswered = failure(`no HTTP API answers at ${this.address}`, `check ${this.flag}${hint}`);
    const response = await this.send(method, route, `${user}:${password}`, body).catch(unanswered);
    const status = response.statusCode ?? 0;
    this.staleness.read((name) => response.headers[name]);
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
    return text(response).catch(failure(`the answer of ${this.address} was cut off`));
  }

  private async send(method: Method, route: string, auth: string, body?: object): Promise<IncomingMessage> {
    const { settings, target } = this;
    const trust = settings.https && (await import('./trust.ts'));
    const socket = await trust?.connectSecurely(settings, target, AbortSignal.timeout(TIMEOUT_MS));
    const transport =
      socket === undefined
        ? { agent: false, ...dialOptions(target.port) }
        : { createConnection: () => socket };
    const json = body && Buffer.from(JSON.stringify(body));
    const headers = json && { 'content-type': 'application/json', 'content-length': json.length };
    return new Promise((resolve, reject) => {
      const outgoing = request({ ...target, ...transport, method, path: route, auth, headers }, resolve);
      outgoing.setTimeout(TIMEOUT_MS, () => outgoing.destroy(new Error(`silent for ${TIMEOUT_MS / 1000} s`)));
      outgoing.on('error', reject).end(json);
    });
  }
}

/** The broker that a command's flags point to. Other flags, such as `--name`, aren't taken for settings. */
export async function remoteOf(flags: RemoteFlags): Promise<Remote> {
  const { http, https, tlsCa, config } = flags;
  const settings = await settingsOf({ http, https, tlsCa, config });
  // `--http` selects the plain port, even if the file has an HTTPS one. So does OIGY_HTTP, if it names a broker while
  // the file only says where the local one listens: a command must not act on another broker than it was told to.
  const { OIGY_HTTP, OIGY_HTTPS } = process.env;
  const isNamed =
    Boolean(OIGY_HTTP) &&
    !OIGY_HTTPS &&
    !isWildcard(settings.http.host) &&
    isWildcard(settings.https?.host ?? '');
  const isPlain = https === undefined && (http !== undefined || isNamed);
  return new Remote(isPlain ? { ...settings, https: undefined } : settings);
}

/** For a command that makes just one request. Resolves as `Remote.call` does. */
export async function ask<Answer = undefined>(
  flags: RemoteFlags,
  method: Method,
  route: string,
  body?: object,
): Promise<Answer> {
  return (await remoteOf(flags)).call<Answer>(method, route, body);
}

/** A path with each name in it percent-encoded: path`/api/queues/${vhost}/${name}`. */
export function path(pieces: TemplateStringsArray, ...names: readonly string[]): string {
  return String.raw({ raw: pieces }, ...names.map(encodeURIComponent));
}
