/**
 * Imports policies and operator policies. Only the highest policy that matches a queue holds, so each also shields
 * its queues from those below it, whether or not oigy has a use for its keys.
 */
import {
  type Management,
  type Policy,
  type PolicyKind,
  type Table,
  unknownPolicyKeys,
  type User,
} from '../../../../broker/index.ts';
import { policyIn } from '../../bodies/index.ts';
import { type Entry, isEntry, refuse, required } from './file.ts';
import { type ImportReport, leaveOut } from './report.ts';

/** The longest time that a queue's arguments may give. */
const TEN_YEARS_MS = 315_360_000_000n;

/** An operator policy is a parameter, whose fields are in its value. */
function fieldsOf(entry: Entry): Entry {
  return isEntry(entry.value) ? entry.value : entry;
}

/** Also gives the priority of an entry that will be refused for writing it as text. */
function priorityOf(entry: Entry): number {
  const { priority } = fieldsOf(entry);
  return typeof priority === 'object' ? 0 : Number(priority) || 0;
}

/**
 * Groups entries by priority, the highest first. In any other order a queue could be under a lower policy for a
 * moment, and lose messages to its limits.
 */
export function byPriority(entries: readonly Entry[]): Entry[][] {
  const groups = new Map<number, Entry[]>();
  for (const entry of entries) {
    const group = groups.get(priorityOf(entry)) ?? [];
    groups.set(priorityOf(entry), group);
    group.push(entry);
  }
  return [...groups].sort(([a], [b]) => b - a).map(([, group]) => group);
}

/** Caps a policy's times. RabbitMQ takes any time there, and users write a huge one for "never". */
function withinLongestTime(definition: Table): Table {
  const capped = new Map(definition);
  for (const key of ['message-ttl', 'expires']) {
    const value = definition.get(key)?.value;
    if ((typeof value === 'bigint' || typeof value === 'number') && value > TEN_YEARS_MS)
      capped.set(key, { type: 'l', value: TEN_YEARS_MS });
  }
  return capped;
}

export class PolicyImport {
  /**
   * The highest refused policy of each vhost. Lower ones are refused too, since they might reach queues that it would
   * have shielded.
   */
  private readonly refused = new Map<string, { readonly name: string; readonly priority: number }>();

  constructor(
    private readonly management: Management,
    private readonly actor: User,
    private readonly report: ImportReport,
    private readonly kind: PolicyKind,
  ) {}

  /** The caller must finish each group of `byPriority` before it starts the next. */
  async policy(entry: Entry): Promise<void> {
    const [vhost, name, priority] = [...required(entry, 'vhost', 'name'), priorityOf(entry)];
    const above = this.refused.get(vhost);
    if (above !== undefined && above.priority > priority)
      refuse(
        `without the policy ${above.name}, which outranks it, it might reach more queues than it should`,
      );
    try {
      await this.put(entry, policyIn(fieldsOf(entry), vhost, name));
    } catch (error) {
      this.refused.set(vhost, { name, priority });
      throw error;
    }
  }

  private async put(entry: Entry, policy: Policy): Promise<void> {
    const definition = withinLongestTime(policy.definition);
    await this.management.putPolicy(this.actor, { ...policy, definition }, this.kind);
    const unknown = unknownPolicyKeys(definition, this.kind).join(', ');
    const reason = `the policy is imported, but these do nothing: ${unknown}`;
    if (unknown !== '') leaveOut(this.report, 'policy setting', entry, reason);
  }
}
