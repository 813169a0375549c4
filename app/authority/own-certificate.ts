import { createHash, X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { messageOf, type Runtime, Signal, type Timer } from '../../runtime/index.ts';
import type { Settings } from '../settings/index.ts';
import type { HostWatcher } from '../network/index.ts';
import { readIfThere, writePrivate } from '../data-directory/index.ts';
import { type Authority, fingerprint } from './authority.ts';
import { saveRoot } from './files.ts';
import { hostsOf } from './hosts.ts';
import { issue } from './issuer.ts';
import type { AuthorityReplica } from './replica.ts';
import { endOfValidity, isDue } from './validity.ts';

const FILE = 'certificate.pem';
/** How often the wall clock is checked. It can jump, so a timer can't be set for the date of renewal. */
const CHECK_MS = 10_000;

interface Wanted {
  readonly authority: Authority;
  readonly name: string;
  readonly hosts: readonly string[];
}

interface Issued {
  /** The certificate, its chain and its key. */
  readonly pem: string;
  readonly end: Date;
}

/** The file's first line: a hash that differs if the certificate was issued for something else, or is damaged. */
function headOf({ authority, name, hosts }: Wanted, pem: string): string {
  const contents = JSON.stringify([authority.secrets.map(fingerprint), name, hosts, pem]);
  return `# ${createHash('sha256').update(contents).digest('hex')}\n`;
}

function issuedFrom(pem: string): Issued {
  return { pem, end: new Date(new X509Certificate(pem).validTo) };
}

/** The certificate in the file, if it is the one that is wanted. */
function issuedIn(file: string, wanted: Wanted): Issued | undefined {
  const pem = file.slice(file.indexOf('\n') + 1);
  return file === headOf(wanted, pem) + pem ? issuedFrom(pem) : undefined;
}

export interface Sources {
  readonly runtime: Runtime;
  readonly settings: Settings;
  readonly host: HostWatcher;
  readonly authority: AuthorityReplica;
}

/**
 * This broker's TLS certificate from the federation's authority. It is issued again when the broker's names, its
 * addresses or the authority change, and when it is due. certificate.pem is only a cache for the next start.
 */
export class OwnCertificate {
  readonly changed = new Signal();
  private file = '';
  private issued: Issued | undefined;
  private renewing: Promise<void> = Promise.resolve();
  private timer: Timer | undefined;
  private hasFailed = false;
  private stopped = false;

  static async start(sources: Sources): Promise<OwnCertificate> {
    const own = new OwnCertificate(sources);
    own.file = (await readIfThere(join(sources.settings.data, FILE)))?.toString() ?? '';
    await sources.authority.heardFromOthers();
    await own.renew();
    sources.host.changed.on(() => own.renewSoon());
    sources.authority.changed.on(() => {
      own.renewSoon();
      sources.authority.waitFor(own.renewing);
    });
    // The host or the authority may have changed during the first renewal.
    own.renewSoon();
    own.watchClock();
    return own;
  }

  private constructor(private readonly sources: Sources) {}

  get pem(): string {
    return (this.issued as Issued).pem;
  }

  /** Resolves once no write is under way. */
  stop(): Promise<void> {
    this.stopped = true;
    this.timer?.cancel();
    return this.renewing;
  }

  private watchClock(): void {
    this.timer = this.sources.runtime.clock.after(CHECK_MS, () => {
      if (this.hasFailed || isDue((this.issued as Issued).end)) this.renewSoon();
      this.watchClock();
    });
  }

  private renewSoon(): void {
    if (this.stopped) return;
    this.renewing = this.renewing
      .then(() => this.renew())
      .catch((error: unknown) => {
        this.hasFailed = true;
        this.sources.runtime.log.error({ cause: messageOf(error) }, "a TLS certificate can't be issued");
      });
  }

  private async renew(): Promise<void> {
    const { settings, host, authority } = this.sources;
    const wanted = {
      authority: authority.get(),
      name: settings.name,
      hosts: hostsOf(settings, host.current),
    };
    const kept = issuedIn(this.file, wanted);
    if (kept !== undefined && !isDue(kept.end)) this.issued = kept;
    else await this.issue(wanted);
    this.hasFailed = false;
    await saveRoot(settings.data, wanted.authority).catch(this.noteUnsaved);
  }

  private async issue(wanted: Wanted): Promise<void> {
    const { authority, name, hosts } = wanted;
    const pem = await issue({
      kind: 'broker',
      secrets: authority.secrets,
      name,
      hosts,
      end: endOfValidity(),
    });
    this.issued = issuedFrom(pem);
    this.file = headOf(wanted, pem) + pem;
    this.sources.runtime.log.info({ hosts }, 'issued a TLS certificate');
    this.changed.emit();
    await writePrivate(this.sources.settings.data, FILE, Buffer.from(this.file)).catch(this.noteUnsaved);
  }

  /** A failed write is only logged: a full disk must not keep out the consumers that would empty it. */
  private readonly noteUnsaved = (error: unknown): void => {
    this.sources.runtime.log.warn(
      { cause: messageOf(error) },
      "a certificate can't be saved, and is kept in memory",
    );
  };
}
