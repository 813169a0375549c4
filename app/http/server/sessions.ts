/**
 * The console's logins. A session's secret has two halves: a cookie, and a token that the page sends in a header.
 * Browsers send a cookie to every port of a host, so it must be worthless alone. Only the page's origin can read the
 * token.
 */
import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { Runtime } from '../../../runtime/index.ts';
import { SESSION_HEADER, type SessionUser } from '../../console/index.ts';
import { HttpError, ok, type Reply } from '../route.ts';
import { refuseCrossSite } from './request.ts';

const IDLE_MS = 3600 * 1000;
const LIFE_MS = 12 * 3600 * 1000;
const MOST_SESSIONS = 1024;
/** This keeps one user from pushing out everybody else's sessions. */
const MOST_SESSIONS_PER_USER = 16;
const HALF_BYTES = 24;

/** Gives the user as it is now, or undefined once its login no longer holds. */
export type Standing<Who> = () => Who | undefined;

export interface Logins<Who> {
  /** Checks the request's basic authentication. Rejects with a 401. */
  logIn(request: IncomingMessage): Promise<Standing<Who>>;
  describe(who: Who): SessionUser;
}

interface Session<Who> {
  readonly user: string;
  readonly standing: Standing<Who>;
  readonly openedMs: number;
  usedMs: number;
}

/** Brokers that share a host must not overwrite each other's cookies. */
function cookieName({ headers }: IncomingMessage): string {
  return `oigy-${/:(\d+)$/.exec(headers.host ?? '')?.[1] ?? 'session'}`;
}

function setCookie(request: IncomingMessage, value: string, lifeMs: number): Record<string, string> {
  const secure = 'encrypted' in request.socket ? '; Secure' : '';
  const attributes = `Max-Age=${lifeMs / 1000}; HttpOnly; SameSite=Strict${secure}`;
  return { 'set-cookie': `${cookieName(request)}=${value}; ${attributes}` };
}

/** Sessions are kept by a digest of both halves, so that the time of a look-up says nothing about the secrets. */
function keyOf(cookie: string, token: string): string {
  return createHash('sha256').update(`${cookie} ${token}`).digest('base64');
}

function keyIn(request: IncomingMessage): string {
  const prefix = `${cookieName(request)}=`;
  const pair = request.headers.cookie?.split(/; */).find((each) => each.startsWith(prefix));
  return keyOf(pair?.slice(prefix.length) ?? '', String(request.headers[SESSION_HEADER]));
}

export function namesSession(request: IncomingMessage): boolean {
  return request.headers[SESSION_HEADER] !== undefined;
}

/** The open sessions. Refusals have no `www-authenticate`, which would make the browser prompt for a password. */
export class Sessions<Who> {
  /** The sessions by `keyOf`, the oldest first. */
  private readonly open = new Map<string, Session<Who>>();

  constructor(
    private readonly runtime: Pick<Runtime, 'clock' | 'random'>,
    private readonly logins: Logins<Who>,
  ) {}

  /** Returns the user of the request's session. Throws a 401 if it has none, or if that has ended. */
  whoIs(request: IncomingMessage): Who {
    refuseCrossSite(request);
    const key = keyIn(request);
    const session = this.open.get(key);
    const who = session && !this.hasExpired(session) ? session.standing() : undefined;
    if (session === undefined || who === undefined) {
      this.open.delete(key);
      throw new HttpError(401, 'the session has ended: log in again');
    }
    session.usedMs = this.runtime.clock.now();
    return who;
  }

  /** Serves `/api/session`. */
  async answer(request: IncomingMessage): Promise<Reply> {
    refuseCrossSite(request);
    if (request.method === 'GET') return ok(this.logins.describe(this.whoIs(request)));
    if (request.method === 'POST') return this.logIn(request);
    if (request.method !== 'DELETE')
      throw new HttpError(405, 'this route takes GET, POST, DELETE', { allow: 'GET, POST, DELETE' });
    this.open.delete(keyIn(request));
    return { status: 204, headers: setCookie(request, '', 0) };
  }

  private async logIn(request: IncomingMessage): Promise<Reply> {
    const standing = await this.logins.logIn(request).catch((error: unknown) => {
      throw error instanceof HttpError ? new HttpError(error.status, error.message) : error;
    });
    const who = standing();
    if (who === undefined) throw new HttpError(401, 'the login was refused');
    const sessionUser = this.logins.describe(who);
    this.makeRoom(sessionUser.name);
    const { clock, random } = this.runtime;
    const draw = (): string => random.bytes(HALF_BYTES).toString('base64url');
    const [cookie, token, nowMs] = [draw(), draw(), clock.now()];
    this.open.set(keyOf(cookie, token), { user: sessionUser.name, standing, openedMs: nowMs, usedMs: nowMs });
    return { status: 201, body: { ...sessionUser, token }, headers: setCookie(request, cookie, LIFE_MS) };
  }

  private hasExpired({ openedMs, usedMs }: Session<Who>): boolean {
    const nowMs = this.runtime.clock.now();
    return nowMs - openedMs >= LIFE_MS || nowMs - usedMs >= IDLE_MS;
  }

  private makeRoom(user: string): void {
    for (const [key, session] of this.open) if (this.hasExpired(session)) this.open.delete(key);
    const all = [...this.open];
    const own = all.filter(([, session]) => session.user === user);
    const [key] = (own.length >= MOST_SESSIONS_PER_USER ? own[0] : all.at(-MOST_SESSIONS)) ?? [];
    if (key !== undefined) this.open.delete(key);
  }
}
