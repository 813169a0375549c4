/** Adds a file's definitions to those there are. Each entry that can't be carried over is listed, and the rest go on. */
import { BrokerError, type Client, type Management, POLICY_KEYS, type User } from '../../../broker/index.ts';
import { bridgeFromShovel, putBridge } from '../../bridge/index.ts';
import { argumentsFromJson, tableToJson } from '../arguments.ts';
import { bindingEntry } from '../bindings.ts';
import { exchangeIn, patternsIn, policyIn, queueIn, userIn } from '../declarations.ts';
import type { Parts } from '../parts.ts';
import { HttpError, textField } from '../route.ts';
import {
  type Entry,
  isEntry,
  SECTION_NAMES,
  SECTIONS,
  type Section,
  sectionsOf,
  unknownSections,
} from './file.ts';

/** Entries that are imported together share their wait for the other brokers and the disk. */
const AT_ONCE = 256;
const FEDERATION_WIDE: readonly Section[] = [
  'users',
  'vhosts',
  'permissions',
  'topic_permissions',
  'global_parameters',
];
/** These say which RabbitMQ cluster wrote the file, and set nothing. */
const LABELS: readonly unknown[] = [
  'internal_cluster_id',
  'cluster_name',
  'cluster_tags',
  'imported_definition_hash_value',
];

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

function refuse(reason: string): never {
  throw new HttpError(400, reason);
}

function required(entry: Entry, name: string): string {
  return textField({ body: entry }, name) ?? refuse(`it has no ${name}`);
}

function nameOf(entry: Entry): string {
  const text = (name: string): string | undefined =>
    typeof entry[name] === 'string' ? entry[name] : undefined;
  const ends = text('source') === undefined ? undefined : `${text('source')} -> ${text('destination')}`;
  return text('name') ?? text('user') ?? ends ?? '';
}

/** JSON has one kind of number, so a binding that came back from an export may differ in its bytes and be the same. */
function bindingIdentity(entry: object): string {
  return JSON.stringify(entry, (_, value: unknown) =>
    isEntry(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}

class Import {
  readonly report: ImportReport = { imported: {}, left_out: [] };
  private readonly management: Management;
  private readonly actor: User;
  private readonly clients = new Map<string, Client>();
  private readonly bound: ReadonlySet<string>;
  private hasDefaultGuest = false;

  constructor(
    private readonly parts: Parts,
    administrator: User,
  ) {
    this.management = parts.core.management;
    this.actor = this.management.importer(administrator);
    this.bound = new Set(this.management.bindings(this.actor).map(bindingEntry).map(bindingIdentity));
  }

  async section(section: Section, entries: readonly Entry[]): Promise<void> {
    const one = async (entry: Entry): Promise<void> => {
      try {
        if ((await this[section](entry)) === 'ignored') return;
        this.report.imported[section] = (this.report.imported[section] ?? 0) + 1;
      } catch (error) {
        if (!(error instanceof BrokerError || error instanceof HttpError)) throw error;
        this.leaveOut(SECTIONS[section], entry, error.message);
      }
    };
    for (let at = 0; at < entries.length; at += AT_ONCE)
      await Promise.all(entries.slice(at, at + AT_ONCE).map(one));
  }

  leaveOut(kind: string, entry: Entry, reason: string): void {
    const vhost = typeof entry.vhost === 'string' ? entry.vhost : undefined;
    this.report.left_out.push({ kind, vhost, name: nameOf(entry), reason });
  }

  close(): void {
    for (const client of this.clients.values()) client.close();
  }

  async users(entry: Entry): Promise<void> {
    const name = required(entry, 'name');
    const change = userIn({ body: entry });
    const { password, hash } = change;
    if (
      name === 'guest' &&
      (password === name || (hash && (await this.management.isHashOf(this.actor, name, hash))))
    ) {
      this.hasDefaultGuest = true;
      refuse('as a stored user, its well-known password would work from other machines');
    }
    await this.management.putUser(this.actor, name, change);
    if (isEntry(entry.limits) && Object.keys(entry.limits).length > 0)
      this.leaveOut('user limit', entry, `users have no limits: ${Object.keys(entry.limits).join(', ')}`);
  }

  async vhosts(entry: Entry): Promise<void> {
    await this.management.putVhost(this.actor, required(entry, 'name'));
    const type = (isEntry(entry.metadata) && entry.metadata.default_queue_type) || entry.default_queue_type;
    if (type === 'quorum' || type === 'stream')
      this.leaveOut('default queue type', entry, `a queue that names no type is classic, not ${type}`);
  }

  async permissions(entry: Entry): Promise<'ignored' | undefined> {
    const [vhost, user] = [required(entry, 'vhost'), required(entry, 'user')];
    if (user === 'guest' && this.hasDefaultGuest) return 'ignored';
    await this.management.putPermission(this.actor, { vhost, user, ...patternsIn({ body: entry }) });
    return undefined;
  }

  async topic_permissions(entry: Entry): Promise<void> {
    refuse(`permissions don't look at routing keys: the user may use any on ${required(entry, 'exchange')}`);
  }

  async policies(entry: Entry): Promise<void> {
    const policy = policyIn({ body: entry }, required(entry, 'vhost'), required(entry, 'name'));
    const definition = new Map([...policy.definition].filter(([key]) => POLICY_KEYS.includes(key)));
    const unknown = [...policy.definition.keys()].filter((key) => !definition.has(key)).join(', ');
    if (unknown !== '' && definition.size === 0) refuse(`none of its settings exists: ${unknown}`);
    await this.management.putPolicy(this.actor, { ...policy, definition });
    if (unknown !== '') this.leaveOut('policy setting', entry, `the policy is imported without ${unknown}`);
  }

  async exchanges(entry: Entry): Promise<void> {
    await this.clientFor(entry).declareExchange(exchangeIn({ body: entry }, required(entry, 'name')));
  }

  async queues(entry: Entry): Promise<void> {
    if (isEntry(entry.arguments) && entry.arguments['x-queue-type'] === 'stream')
      refuse('there are no streams');
    await this.clientFor(entry).declareQueue(queueIn({ body: entry }, required(entry, 'name')));
  }

  async bindings(entry: Entry): Promise<void> {
    const [vhost, source, destination] = [
      required(entry, 'vhost'),
      required(entry, 'source'),
      required(entry, 'destination'),
    ];
    const destinationKind = required(entry, 'destination_type');
    if (destinationKind !== 'queue' && destinationKind !== 'exchange')
      refuse('destination_type must be queue or exchange');
    const routingKey = textField({ body: entry }, 'routing_key') ?? '';
    const table = argumentsFromJson(entry.arguments ?? {});
    const same = {
      vhost,
      source,
      destination,
      destination_type: destinationKind,
      routing_key: routingKey,
      arguments: tableToJson(table),
    };
    if (this.bound.has(bindingIdentity(same))) return;
    await this.clientFor(entry).bind({ source, destinationKind, destination, routingKey, arguments: table });
  }

  async parameters(entry: Entry): Promise<void> {
    const component = required(entry, 'component');
    if (component !== 'bridge' && component !== 'shovel') refuse(`there is no component ${component}`);
    const vhost = required(entry, 'vhost');
    const value = isEntry(entry.value) ? entry.value : {};
    const bridge = component === 'shovel' ? bridgeFromShovel(vhost, value) : value;
    await putBridge(this.parts.operator.sources, vhost, required(entry, 'name'), bridge);
  }

  async global_parameters(entry: Entry): Promise<'ignored'> {
    return LABELS.includes(entry.name) ? 'ignored' : refuse('there are no global parameters');
  }

  private clientFor(entry: Entry): Client {
    const vhost = required(entry, 'vhost');
    const client = this.clients.get(vhost) ?? this.parts.core.connect(this.actor, vhost);
    this.clients.set(vhost, client);
    return client;
  }
}

/** With `only`, everything goes into that vhost. Otherwise the file of one vhost goes into the one that it names. */
export async function importDefinitions(
  parts: Parts,
  administrator: User,
  file: Entry,
  only: string | undefined,
): Promise<ImportReport> {
  const sections = sectionsOf(file);
  const original = textField({ body: file }, 'original_vhost_name');
  const vhosts = new Set(
    Object.values(sections).flatMap((entries) => entries.flatMap(({ vhost }) => vhost ?? [])),
  );
  if (only !== undefined && vhosts.size > 1)
    refuse(`these are the definitions of ${vhosts.size} vhosts, and can't go into one`);
  if (only === undefined && original !== undefined)
    sections.vhosts.push({ name: original, metadata: file.metadata });
  // The last administrator can't lose its tag, so those that have it go first.
  const [administrators, others] = [true, false].map((wanted) =>
    sections.users.filter(({ tags }) => JSON.stringify(tags ?? '').includes('administrator') === wanted),
  ) as [Entry[], Entry[]];

  const job = new Import(parts, administrator);
  try {
    for (const [name, reason] of unknownSections(file)) job.leaveOut('section', { name }, reason);
    for (const section of SECTION_NAMES) {
      const isWide = FEDERATION_WIDE.includes(section);
      const placed = (entry: Entry): Entry =>
        isWide ? entry : { ...entry, vhost: only ?? entry.vhost ?? original };
      if (isWide && only !== undefined) {
        for (const entry of sections[section])
          job.leaveOut(SECTIONS[section], entry, 'only one vhost is being imported');
      } else {
        for (const entries of section === 'users' ? [administrators, others] : [sections[section]])
          await job.section(section, entries.map(placed));
      }
    }
    return job.report;
  } finally {
    job.close();
  }
}
