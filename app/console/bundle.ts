import { basename, join } from 'node:path';
import type { build as esbuild, Metafile } from 'esbuild';

export interface Page {
  /** The text of each, by name. */
  readonly files: Record<string, string>;
  readonly metafile: Metafile;
}

/** Bundles page/ for browsers. The build loads this file by itself, so it imports only Node's modules. */
export async function bundlePage(build: typeof esbuild, root: string): Promise<Page> {
  const directory = join(root, 'app', 'console', 'page');
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [
      { in: join(directory, 'main.tsx'), out: 'console' },
      { in: join(directory, 'style/all.css'), out: 'console' },
      { in: join(directory, 'index.html'), out: 'index' },
      { in: join(directory, 'icon.svg'), out: 'icon' },
    ],
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: 'out',
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome111', 'firefox115', 'safari16.4'],
    write: false,
    metafile: true,
    logLevel: 'warning',
  });
  return {
    files: Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text])),
    metafile,
  };
}
