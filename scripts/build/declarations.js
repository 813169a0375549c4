// Makes the type declarations of the libraries' entries, and of just those files that they refer to.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';

const COMMENT_OR_IMPORT = /\/\*[^]*?\*\/|(\bfrom\s*|\bimport\s*\(?)['"]([^'"]+)['"]/g;

/** tsc leaves out each file that it can't declare, which matters only for those that users see. */
function emit(root, entries, outDir) {
  const project = join(outDir, 'tsconfig.json');
  const compilerOptions = {
    noEmit: false,
    noCheck: true,
    declaration: true,
    emitDeclarationOnly: true,
    rootDir: root,
    typeRoots: [join(root, 'node_modules', '@types')],
    outDir,
  };
  const files = entries.map((entry) => join(root, entry));
  writeFileSync(
    project,
    JSON.stringify({ extends: join(root, 'tsconfig.json'), compilerOptions, files, include: [] }),
  );
  const tsc = join(root, 'node_modules', 'typescript', 'bin', 'tsc');
  return spawnSync(process.execPath, [tsc, '-p', project], { encoding: 'utf8' });
}

/** A map from each declaration file's path to its text. Users don't get our dependencies, so none may be named. */
export function declarationsOf(root, entries) {
  const emitted = mkdtempSync(join(tmpdir(), 'oigy-types-'));
  try {
    const { stdout, stderr } = emit(root, entries, emitted);
    const declarations = new Map();
    const sources = new Set(entries);
    for (const source of sources) {
      const path = source.replace(/\.ts$/, '.d.ts');
      if (!existsSync(join(emitted, path)))
        throw new Error(`tsc wrote no declarations for ${source}:\n${stdout}${stderr}`);
      const text = readFileSync(join(emitted, path), 'utf8').replace(
        COMMENT_OR_IMPORT,
        (whole, lead, target) => {
          if (target === undefined) return whole;
          if (!target.startsWith('.'))
            throw new Error(`the public types in ${source} refer to ${target}, which users may not have`);
          sources.add(posix.join(posix.dirname(source), target));
          return `${lead}'${target.replace(/\.ts$/, '.js')}'`;
        },
      );
      declarations.set(path, text);
    }
    return declarations;
  } finally {
    rmSync(emitted, { recursive: true, force: true });
  }
}
