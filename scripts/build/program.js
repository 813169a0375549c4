// Builds the `oigy` program. Node 20 has a code cache only for scripts, and esbuild splits only ES modules into chunks.
// So each chunk is rewritten as a script: one function, which app/launcher calls, and which returns the chunk's exports.
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { build, transform } from 'esbuild';

const MAIN = 'app/main.ts';
// Until it is minified, esbuild's output has each top-level statement at the start of a line.
const IMPORT = /^import (?:([\w$]+),? )?(?:\* as ([\w$]+) |(\{[^}]*\}) )?(?:from )?("[^"]+");$/gm;
const EXPORTS = /^export \{([^}]*)\};$/m;
const VARIABLE = /^var ([\w$]+) = /gm;
const LATE_IMPORT = /\bimport\((?="[^"]+"\))/g;

/** `debug` can do without it. Requiring it would make esbuild assign its exports late, which `scriptOf` refuses. */
const withoutColours = {
  name: 'supports-color',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^supports-color$/ }, ({ kind }) => ({ external: kind === 'require-call' })),
};

/** Only Node's own modules are imported whole, and each of those is its own default export. */
function requireOf([, whole, namespace, names, path]) {
  const targets = [whole, namespace, names?.replaceAll(' as ', ': ')].filter(Boolean);
  return targets.map((target) => `const ${target} = require(${path});`).join('') || `require(${path});`;
}

async function scriptOf({ path, text }, isMain, minifying) {
  const listed = EXPORTS.exec(text)?.[1].match(/\w[^,\n]*|\$[^,\n]*/g) ?? [];
  const exported = listed.map((each) => each.split(' as '));
  // An importer copies each value once, and would miss a later assignment. So exported variables become constants, and
  // the build fails if one is assigned to, or belongs to a module that esbuild starts late with a function init_NAME.
  const locals = new Set(exported.map(([local]) => local));
  const late = [...locals].find((local) => local.startsWith('init_'));
  if (late !== undefined)
    throw new Error(`${late}: an ES module that is required can't be shared between chunks`);
  const body = text
    .replace(IMPORT, '')
    .replace(EXPORTS, '')
    .replace(VARIABLE, (line, name) => (locals.has(name) ? `const ${name} = ` : line))
    .replace(LATE_IMPORT, 'importLater(');
  const script = `(${isMain ? 'async ' : ''}function (require, importLater, chunkUrl) {
    'use strict';
    ${Array.from(text.matchAll(IMPORT), requireOf).join('\n')}
    ${body}
    return { ${exported.map(([local, name = local]) => `${name}: ${local}`).join()} };
  })`;
  const logOverride = { 'assign-to-constant': 'error' };
  // As an argument of `export default`, the function is not dropped as unused.
  const { code } = await transform(`export default ${script}`, {
    ...minifying,
    sourcefile: path,
    logOverride,
  });
  return { path, contents: Buffer.from(code.replace(/^export default ?/, '0,')) };
}

/** Takes esbuild's options: those for bundling, and those for writing code. Resolves with the files and the metafile. */
export async function buildProgram(bundling, minifying) {
  const { outputFiles, metafile } = await build({
    ...bundling,
    target: minifying.target,
    entryPoints: [MAIN],
    entryNames: bundling.chunkNames,
    outExtension: { '.js': '.cjs' },
    define: { 'import.meta.url': 'chunkUrl' },
    plugins: [...bundling.plugins, withoutColours],
  });
  const main = basename(
    Object.entries(metafile.outputs).find(([, { entryPoint }]) => entryPoint === MAIN)[0],
  );
  const chunks = await Promise.all(
    outputFiles.map((file) => scriptOf(file, basename(file.path) === main, minifying)),
  );
  const id = chunks.reduce((hash, { contents }) => hash.update(contents), createHash('sha256')).digest('hex');
  const launcher = await build({
    ...bundling,
    ...minifying,
    entryPoints: { oigy: 'app/launcher/index.ts' },
    banner: { js: '#!/usr/bin/env node' },
    define: { BUILD: JSON.stringify({ main, id: id.slice(0, 16) }) },
  });
  return { files: [...chunks, ...launcher.outputFiles], metafile };
}
