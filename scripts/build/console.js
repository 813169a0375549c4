// Bundles the console's page for browsers, and puts it into the product as text, in a chunk of its own.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, transform } from 'esbuild';

/** Resolves with the page's metafile, and with the plugin that puts the page in place of files.ts. */
export async function embedConsole(root) {
  const directory = join(root, 'app', 'console');
  const { code } = await transform(readFileSync(join(directory, 'bundle.ts')), { loader: 'ts' });
  const { bundlePage } = await import(`data:text/javascript,${encodeURIComponent(code)}`);
  const { files, metafile } = await bundlePage(build, root);
  const contents = `export const pageFiles = async () => (${JSON.stringify(files)});`;
  const setup = (bundler) => bundler.onLoad({ filter: /app.console.files\.ts$/ }, () => ({ contents }));
  return { metafile, plugin: { name: 'console', setup } };
}
