/**
 * The file that Node runs as `oigy`. It loads ../main.ts and the rest of the program, which scripts/build/program.js has
 * made into scripts, with V8's code cache. The libraries are ordinary ES modules, and use none of this.
 */
import { createRequire } from 'node:module';
import { CodeCache } from './code-cache.ts';

/** Filled in by the build: the chunk with ../main.ts, and a hash of all chunks. */
declare const BUILD: { readonly main: string; readonly id: string };

type Chunk = (require: typeof load, importLater: (path: string) => Promise<unknown>, url: string) => unknown;

const { readFileSync } = process.getBuiltinModule('node:fs');
const chunks = new URL('chunks/', import.meta.url);
const requireOutside = createRequire(import.meta.url);
const exportsOf = new Map<string, unknown>();
const cache = new CodeCache(BUILD.id, process.argv[2] ?? '');

function load(path: string): unknown {
  if (!path.startsWith('./')) return requireOutside(path);
  if (!exportsOf.has(path)) {
    const url = new URL(path, chunks);
    const script = cache.compile(path, readFileSync(url, 'utf8'), url.href);
    const chunk = script.runInThisContext() as Chunk;
    exportsOf.set(
      path,
      chunk(load, async (later) => load(later), url.href),
    );
  }
  return exportsOf.get(path);
}

process.once('exit', (status) => status === 0 && cache.save());
// app/cli/start says so before it changes V8's flags.
process.once('oigy:started', () => cache.save());
load(`./${BUILD.main}`);
