// Bundles the product and all its dependencies into dist/. Other builds and running brokers may be using
// dist/ meanwhile: chunks are named by their content, each file appears whole, and the entries come last.
// With --package, as npm runs it before packing, it also writes the libraries' type declarations.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { build } from 'esbuild';
import { embedConsole } from './build/console.js';
import { declarationsOf } from './build/declarations.js';
import { noticesOf } from './build/notices.js';
import { buildProgram } from './build/program.js';

const root = join(import.meta.dirname, '..');
const dist = join(root, 'dist');
const chunks = join(dist, 'chunks');
/** A feature's client library is its client/index.ts, and has the feature's name in dist/. */
const clients = readdirSync(join(root, 'features'))
  .map((feature) => [feature, `features/${feature}/client/index.ts`])
  .filter(([, entry]) => existsSync(join(root, entry)));
/** The entries of the libraries, by their names in dist/. package.json's `exports` repeats those names. */
const LIBRARIES = { index: 'app/library/index.ts', ...Object.fromEntries(clients) };
/** A broker started from an older build still loads that build's chunks on first use. */
const KEEP_UNUSED_CHUNKS_MS = 24 * 3600 * 1000;

const MINIFYING = {
  target: 'node20.20',
  // Node keeps the source in memory, so it is minified. Names are kept for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: 'eof',
  logLevel: 'warning',
};

async function bundle() {
  const page = await embedConsole(root);
  const bundling = {
    absWorkingDir: root,
    outdir: dist,
    chunkNames: 'chunks/[name]-[hash]',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    plugins: [page.plugin],
    metafile: true,
    write: false,
    logLevel: 'warning',
  };
  const program = await buildProgram(bundling, MINIFYING);
  const { outputFiles, metafile } = await build({
    ...bundling,
    ...MINIFYING,
    entryPoints: { 'oigy-issuer': 'app/authority/worker.ts', ...LIBRARIES },
    // Dependencies written as CommonJS call `require` for Node's own modules.
    banner: {
      js: "import{createRequire as __oigyRequire}from'node:module';const require=__oigyRequire(import.meta.url);",
    },
  });
  return {
    files: [...outputFiles, ...program.files],
    metafiles: [metafile, program.metafile, page.metafile],
  };
}

function replace(path, contents, mode = 0o644) {
  if (existsSync(path) && readFileSync(path).equals(contents)) return;
  const draft = join(dist, `.draft-${process.pid}`);
  mkdirSync(dirname(path), { recursive: true });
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
  const unpacked = ['.*', ...Object.keys(unusedSince).map((name) => `chunks/${name}`)];
  replace(join(dist, '.npmignore'), Buffer.from(`${unpacked.join('\n')}\n`));
}

const { files, metafiles } = await bundle().catch((error) => {
  // esbuild has printed each error with its place in the source.
  if (error.errors === undefined) throw error;
  process.exit(1);
});
for (const file of files) if (dirname(file.path) === chunks) replace(file.path, file.contents);
for (const file of files)
  if (dirname(file.path) === dist)
    replace(file.path, file.contents, file.text.startsWith('#!') ? 0o755 : 0o644);
removeOldChunks(new Set(files.map((file) => basename(file.path))));
replace(join(dist, 'THIRD-PARTY-NOTICES.txt'), Buffer.from(noticesOf(root, metafiles)));
// With this file, a copy of dist/ runs by itself wherever it is put.
replace(join(dist, 'package.json'), Buffer.from('{ "type": "module" }\n'));

if (process.argv.includes('--package')) {
  const declarations = declarationsOf(root, Object.values(LIBRARIES));
  rmSync(join(dist, 'types'), { recursive: true, force: true });
  for (const [path, text] of declarations) replace(join(dist, 'types', path), Buffer.from(text));
}
