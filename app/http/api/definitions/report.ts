/** The answer to an import of definitions: how many entries were imported, and why the others were left out. */
import { BrokerError } from '../../../../broker/index.ts';
import { HttpError } from '../../route.ts';
import type { Entry, Section } from './file.ts';

export interface LeftOut {
  readonly kind: string;
  readonly vhost: string | undefined;
  readonly name: string;
  readonly reason: string;
}

export interface ImportReport {
  /** How many entries of each section are there now, whether or not they were before. */
  readonly imported: Partial<Record<Section, number>>;
  readonly left_out: LeftOut[];
}

function nameOf(entry: Entry): string {
  const text = (name: string): string | undefined =>
    typeof entry[name] === 'string' ? entry[name] : undefined;
  const ends = text('source') === undefined ? undefined : `${text('source')} -> ${text('destination')}`;
  return text('name') ?? text('user') ?? ends ?? '';
}

export function leaveOut(report: ImportReport, kind: string, entry: Entry, reason: string): void {
  const vhost = typeof entry.vhost === 'string' ? entry.vhost : undefined;
  report.left_out.push({ kind, vhost, name: nameOf(entry), reason });
}

/** Returns the reason for which an entry was refused. An error that is no refusal is thrown again. */
export function reasonOf(error: unknown): string {
  if (error instanceof BrokerError || error instanceof HttpError) return error.message;
  throw error;
}
