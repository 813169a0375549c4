/**
 * The page's files, for a broker that runs from source. The build replaces this module with one that holds the
 * same files ready-made (scripts/build/console.js), so the product doesn't need esbuild.
 */
import { join } from 'node:path';
import { build } from 'esbuild';
import { bundlePage } from './bundle.ts';

export async function pageFiles(): Promise<Record<string, string>> {
  return (await bundlePage(build, join(import.meta.dirname, '../..'))).files;
}
