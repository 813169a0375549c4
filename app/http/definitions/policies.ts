/**
 * Imports policies and operator policies. Only the highest policy that matches a queue holds, so each also shields
 * its queues from those below it, whether or not oigy has a use for its keys.
 */
import {
  type Management,
  nameTest,
  type PolicyKind,
  type User,
  unknownPolicyKeys,
} from '../../../broker/index.ts';
import { policyIn } from '../declarations.ts';
import { type Entry, isEntry, refuse, required } from './file.ts';
import { type ImportReport, leaveOut } from './report.ts';

/** An operator policy is a parameter, whose fields are in its value. */
function fieldsOf(entry: Entry): Entry {
  return isEntry(entry.value) ? entry.value : entry;
}

function priorityOf(entry: Entry): number {
  const { priority } = fieldsOf(entry);
  return typeof priority === 'number' ? priority : 0;
}

/** The highest first, or a queue would be under a lower policy for a moment, and lose messages to its limits. */
export function byPriority(entries: readonly Entry[]): Entry[] {
  return entries.toSorted((a, b) => priorityOf(b) - priorityOf(a));
}

export class PolicyImport {
  /** By vhost, the highest policy whose pattern can't be read. Any queue might be one that it shields. */
  private readonly unreadable = new Map<string, { readonly name: string; readonly priority: number }>();

  constructor(
    private readonly management: Management,
    private readonly actor: User,
    private readonly report: ImportReport,
    private readonly kind: PolicyKind,
  ) {}

  /** Call it in the order of `byPriority`. */
  async policy(entry: Entry): Promise<void> {
    const policy = policyIn({ body: fieldsOf(entry) }, required(entry, 'vhost'), required(entry, 'name'));
    const above = this.unreadable.get(policy.vhost);
    if (above !== undefined && above.priority > policy.priority)
      refuse(
        `without the policy ${above.name}, which outranks it, it might reach more queues than it should`,
      );
    try {
      nameTest(policy.pattern);
    } catch (error) {
      this.unreadable.set(policy.vhost, policy);
      throw error;
    }
    await this.management.putPolicy(this.actor, policy, this.kind);
    const unknown = unknownPolicyKeys(policy.definition, this.kind);
    if (unknown.length > 0)
      leaveOut(
        this.report,
        'policy setting',
        entry,
        `the policy is imported, but these do nothing: ${unknown.join(', ')}`,
      );
  }
}
