// Bundles the product and all its dependencies into dist/. Other builds and running brokers may be using
// dist/ meanwhile: chunks are named by their content, each file appears whole, and the entry comes last.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
const dist = join(root, 'dist');
const chunks = join(dist, 'chunks');
const entry = join(dist, 'oigy.js');
/** A broker started from an older build still loads that build's chunks on first use. */
const KEEP_UNUSED_CHUNKS_MS = 24 * 3600 * 1000;

async function bundle() {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: { oigy: 'app/main.ts' },
    outdir: dist,
    chunkNames: 'chunks/[name]-[hash]',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.20',
    // Node keeps the source in memory, so it is made small. Names stay, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    legalComments: 'eof',
    // Dependencies written as CommonJS call `require` for Node's own modules.
    banner: {
      js: "import{createRequire as __oigyRequire}from'node:module';const require=__oigyRequire(import.meta.url);",
    },
    write: false,
    logLevel: 'warning',
  });
  return outputFiles;
}

function replace(path, contents, mode = 0o644) {
  if (existsSync(path) && readFileSync(path).equals(contents)) return;
  const draft = join(dist, `.draft-${process.pid}`);
  writeFileSync(draft, contents, { mode });
  renameSync(draft, path);
}

function removeOldChunks(used) {
  const list = join(dist, '.unused-since.json');
  const before = existsSync(list) ? JSON.parse(readFileSync(list, 'utf8')) : {};
  const unusedSince = {};
  for (const name of readdirSync(chunks).filter((each) => !used.has(each))) {
    const since = before[name] ?? Date.now();
    if (Date.now() - since > KEEP_UNUSED_CHUNKS_MS) rmSync(join(chunks, name), { force: true });
    else unusedSince[name] = since;
  }
  replace(list, Buffer.from(JSON.stringify(unusedSince)));
}

const files = await bundle().catch((error) => {
  // esbuild has printed each error with its place in the source.
  if (error.errors === undefined) throw error;
  process.exit(1);
});
mkdirSync(chunks, { recursive: true });
for (const file of files) if (file.path !== entry) replace(file.path, file.contents);
replace(entry, files.find((file) => file.path === entry).contents, 0o755);
removeOldChunks(new Set(files.map((file) => basename(file.path))));
