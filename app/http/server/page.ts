/** Serves the console's few files. They need no login, and are loaded when the first one is asked for. */
import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { gzipSync } from 'node:zlib';
import { found, type Reply } from '../route.ts';

const TYPES: Readonly<Record<string, string>> = {
  'index.html': 'text/html',
  'console.js': 'text/javascript',
  'console.css': 'text/css',
  'icon.svg': 'image/svg+xml',
};

/** With trusted types the browser refuses to parse any string as markup, whatever the page's code does. */
const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((name) => `${name} 'none'`),
  "require-trusted-types-for 'script'",
].join('; ');

const HEADERS = {
  'content-security-policy': POLICY,
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-cache',
  vary: 'accept-encoding',
};

interface File {
  readonly text: string;
  readonly zipped: Buffer;
  readonly etag: string;
}

let loading: Promise<Map<string, File>> | undefined;

async function load(): Promise<Map<string, File>> {
  const texts = await (await import('../../console/files.ts')).pageFiles();
  return new Map(
    Object.entries(texts).map(([name, text]) => {
      const etag = `W/"${createHash('sha256').update(text).digest('base64url').slice(0, 16)}"`;
      return [name, { text, zipped: gzipSync(text), etag }];
    }),
  );
}

const nameAt = (path: string): string => path.slice(1) || 'index.html';

/** Browsers request favicon.ico by themselves. As a page path it gets a 404, and causes no password prompt. */
export function isPagePath(path: string): boolean {
  return Object.hasOwn(TYPES, nameAt(path)) || path === '/favicon.ico';
}

export async function servePage(path: string, request: IncomingMessage): Promise<Reply> {
  const name = nameAt(path);
  const { text, zipped, etag } = found((await (loading ??= load())).get(name), name);
  const headers = { ...HEADERS, etag, 'content-type': `${TYPES[name]}; charset=utf-8` };
  if (request.headers['if-none-match'] === etag) return { status: 304, headers };
  if (!/\bgzip\b/.test(request.headers['accept-encoding'] ?? '')) return { status: 200, raw: text, headers };
  return { status: 200, raw: zipped, headers: { ...headers, 'content-encoding': 'gzip' } };
}
