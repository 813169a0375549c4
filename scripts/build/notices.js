// Writes THIRD-PARTY-NOTICES.txt: the licences of the packages whose code is in the bundle.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGE = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const LICENCE_FILE = /^(licen[cs]e|copying|notice)/i;

function bundledPackages({ outputs }) {
  const inputs = Object.values(outputs).flatMap((output) => Object.keys(output.inputs));
  return [...new Set(inputs.flatMap((path) => PACKAGE.exec(path) ?? []))];
}

function noticeOf(directory) {
  const { name, version, license, repository } = JSON.parse(
    readFileSync(join(directory, 'package.json'), 'utf8'),
  );
  const texts = readdirSync(directory, { withFileTypes: true })
    .filter((entry) => entry.isFile() && LICENCE_FILE.test(entry.name))
    .map((entry) => readFileSync(join(directory, entry.name), 'utf8').trim());
  if (texts.length === 0) {
    if (!/^Apache-2\.0( OR |$)/.test(license))
      throw new Error(`${name} comes without the text of its licence`);
    texts.push(
      'It comes without a licence file, and is used under the Apache License, which ends this file.',
    );
  }
  const source = repository?.url ?? repository ?? '';
  return `${name} ${version} (${license})\n${source}\n\n${texts.join('\n\n')}\n`;
}

/** `metafiles` are esbuild's, with paths from `root`. */
export function noticesOf(root, metafiles) {
  const notices = new Set(metafiles.flatMap(bundledPackages).map((path) => noticeOf(join(root, path))));
  // TypeScript's licence is the plain Apache License 2.0.
  const apache = readFileSync(join(root, 'node_modules', 'typescript', 'LICENSE'), 'utf8');
  const parts = [
    'oigy contains the following packages.\n',
    ...[...notices].sort((a, b) => (a < b ? -1 : 1)),
    apache,
  ];
  return parts.join(`\n${'='.repeat(80)}\n`);
}
