import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { build as esbuild, Metafile } from 'esbuild';

export interface Page {
  /** The text of each file, by its name. */
  readonly files: Record<string, string>;
  readonly metafile: Metafile;
}

/** The source of the page's entry, which passes `main` the section of each feature that has a view.tsx. */
function entryIn(root: string): string {
  const views = readdirSync(join(root, 'features'))
    .map((folder) => `./features/${folder}/view.tsx`)
    .filter((view) => existsSync(join(root, view)));
  return [
    `import { main } from ${JSON.stringify(join(root, 'app/console/page/main.tsx'))};`,
    ...views.map((view, index) => `import { section as section${index} } from '${view}';`),
    `await main([${views.map((_, index) => `section${index}`).join()}]);`,
  ].join('\n');
}

/** Bundles page/ and the features' views. The build loads this file alone, so it imports only Node's modules. */
export async function bundlePage(build: typeof esbuild, root: string): Promise<Page> {
  const directory = join(root, 'app', 'console', 'page');
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    stdin: { contents: entryIn(root), resolveDir: root },
    entryPoints: [
      { in: join(directory, 'style/all.css'), out: 'console' },
      { in: join(directory, 'index.html'), out: 'index' },
      { in: join(directory, 'icon.svg'), out: 'icon' },
    ],
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: 'out',
    bundle: true,
    minify: true,
    tsconfig: join(directory, 'tsconfig.json'),
    format: 'esm',
    target: ['chrome111', 'firefox115', 'safari16.4'],
    write: false,
    metafile: true,
    logLevel: 'warning',
  });
  return {
    files: Object.fromEntries(
      outputFiles.map(({ path, text }) => [basename(path).replace('stdin', 'console'), text]),
    ),
    metafile,
  };
}
