/** Certificates made on the spot, so that no private key is kept in the repository. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'selfsigned';

async function make(names: string[], options) {
  const subject = names.map((value) => ({ name: 'commonName', value }));
  const made = await generate(subject, { keyType: 'ec', algorithm: 'sha256', ...options });
  return { cert: made.cert, key: made.private };
}

export async function newAuthority(name = 'test authority') {
  const ca = await make([name], { extensions: [{ name: 'basicConstraints', cA: true }] });
  const altNames = [{ type: 2, value: 'localhost' }];
  return {
    ca: ca.cert,
    issue: (names: string | string[], options = {}) =>
      make([names].flat(), { ca, extensions: [{ name: 'subjectAltName', altNames }], ...options }),
  };
}

/** Returns the settings that name the files. */
export function writePems(directory: string, pems: Record<string, string>) {
  const paths = Object.entries(pems).map(([name, pem]) => {
    writeFileSync(join(directory, `${name}.pem`), pem);
    return [`tls-${name}`, join(directory, `${name}.pem`)];
  });
  return Object.fromEntries(paths);
}
