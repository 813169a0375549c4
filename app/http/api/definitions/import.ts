/** Adds a file's definitions to those there are. Each entry that can't be carried over is listed, and the rest go on. */
import { type Client, type Management, textOf, type User } from '../../../../broker/index.ts';
import { argumentsFromJson, exchangeIn, queueIn, tableToJson } from '../../json/index.ts';
import { bindingEntry } from '../bindings.ts';
import { spellingOf } from '../../exact-numbers.ts';
import type { ApiExtension } from '../extension.ts';
import type { Parts } from '../parts.ts';
import { textField } from '../../route.ts';
import { AccessImport } from './access.ts';
import {
  type Entry,
  isEntry,
  refuse,
  required,
  type Section,
  SECTION_NAMES,
  SECTIONS,
  sectionsOf,
  unknownSections,
} from './file.ts';
import { byPriority, PolicyImport } from './policies.ts';
import { type ImportReport, leaveOut, reasonOf } from './report.ts';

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

/** Unlike a PUT, a file means a durable queue or exchange unless it says otherwise. */
function durableByDefault(entry: Entry): Entry {
  return { ...entry, durable: entry.durable ?? true };
}

/** JSON has one kind of number, so a binding that came back from an export may differ in its bytes and be the same. */
function bindingIdentity(entry: object): string {
  return JSON.stringify(entry, (_, value: unknown) =>
    isEntry(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}

class Import {
  readonly report: ImportReport = { imported: {}, left_out: [] };
  readonly access: AccessImport;
  private readonly management: Management;
  private readonly actor: User;
  private readonly clients = new Map<string, Client>();
  private readonly bound: ReadonlySet<string>;
  private readonly policyImport: PolicyImport;
  private readonly operatorPolicyImport: PolicyImport;

  constructor(
    private readonly parts: Parts,
    private readonly features: readonly ApiExtension[],
    administrator: User,
    isFromRabbitMq: boolean,
  ) {
    this.management = parts.core.management;
    this.actor = this.management.importer(administrator);
    this.access = new AccessImport(this.management, this.actor, this.report, isFromRabbitMq);
    this.policyImport = new PolicyImport(this.management, this.actor, this.report, 'policies');
    this.operatorPolicyImport = new PolicyImport(
      this.management,
      this.actor,
      this.report,
      'operator-policies',
    );
    this.bound = new Set(this.management.bindings(this.actor).map(bindingEntry).map(bindingIdentity));
  }

  async section(section: Section, entries: readonly Entry[]): Promise<void> {
    const one = async (entry: Entry): Promise<void> => {
      try {
        if ((await this[section](entry)) === 'ignored') return;
        this.report.imported[section] = (this.report.imported[section] ?? 0) + 1;
      } catch (error) {
        this.leaveOut(SECTIONS[section], entry, reasonOf(error));
      }
    };
    for (let at = 0; at < entries.length; at += AT_ONCE)
      await Promise.all(entries.slice(at, at + AT_ONCE).map(one));
  }

  leaveOut(kind: string, entry: Entry, reason: string): void {
    leaveOut(this.report, kind, entry, reason);
  }

  close(): void {
    for (const client of this.clients.values()) client.close();
  }

  users(entry: Entry): Promise<void> {
    return this.access.user(entry);
  }

  vhosts(entry: Entry): Promise<void> {
    return this.access.vhost(entry);
  }

  permissions(entry: Entry): Promise<'ignored' | undefined> {
    return this.access.permission(entry);
  }

  topic_permissions(entry: Entry): Promise<'ignored' | undefined> {
    return this.access.topicPermission(entry);
  }

  policies(entry: Entry): Promise<void> {
    return this.policyImport.policy(entry);
  }

  async exchanges(entry: Entry): Promise<'ignored' | undefined> {
    const name = required(entry, 'name');
    // rabbitmqctl exports RabbitMQ's own, such as its log, and no import declares them.
    if (name.startsWith('amq.rabbitmq.')) return 'ignored';
    await this.clientFor(entry).declareExchange(exchangeIn({ body: durableByDefault(entry) }, name));
    return undefined;
  }

  async queues(entry: Entry): Promise<void> {
    const queue = queueIn({ body: durableByDefault(entry) }, required(entry, 'name'));
    const table = new Map(queue.arguments);
    const type = textOf(table.get('x-queue-type'));
    if (type === 'stream') refuse('there are no streams');
    // Some versions of RabbitMQ write this for a queue that named no type.
    if (type === 'undefined') table.delete('x-queue-type');
    await this.clientFor(entry).declareQueue({ ...queue, arguments: table });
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
    const isExact = Object.values(entry.arguments ?? {}).some((value) => spellingOf(value) !== undefined);
    if (!isExact && this.bound.has(bindingIdentity(same))) return;
    await this.clientFor(entry).bind({ source, destinationKind, destination, routingKey, arguments: table });
  }

  async parameters(entry: Entry): Promise<void> {
    const component = required(entry, 'component');
    if (component === 'operator_policy') return this.operatorPolicyImport.policy(entry);
    if (component === 'vhost-limits')
      return this.access.limits('vhost', required(entry, 'vhost'), entry.value);
    const importers = new Map(this.features.flatMap((each) => Object.entries(each.importParameter ?? {})));
    const put = importers.get(component) ?? refuse(`there is no component ${component}`);
    await put({ component, vhost: required(entry, 'vhost'), name: required(entry, 'name'), value: entry.value });
  }

  async global_parameters(entry: Entry): Promise<'ignored'> {
    return LABELS.includes(entry.name) ? 'ignored' : refuse('there are no global parameters');
  }

  private clientFor(entry: Entry): Client {
    const vhost = required(entry, 'vhost');
    const client = this.clients.get(vhost) ?? this.parts.core.connectAsBroker(vhost);
    this.clients.set(vhost, client);
    return client;
  }
}

/** A section's entries in their order. Each round is finished before the next begins. */
function roundsOf(section: Section, entries: Entry[]): Entry[][] {
  if (section === 'policies' || section === 'parameters') return byPriority(entries);
  if (section !== 'users') return [entries];
  // The last administrator can't lose its tag, so those that have it go first.
  const administers = ({ tags, administrator }: Entry): boolean =>
    administrator === true || JSON.stringify(tags ?? '').includes('administrator');
  return [entries.filter(administers), entries.filter((entry) => !administers(entry))];
}

/** With `only`, everything goes into that vhost. Otherwise the file of one vhost goes into the one that it names. */
export async function importDefinitions(
  parts: Parts,
  features: readonly ApiExtension[],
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
  const job = new Import(parts, features, administrator, file.product_name !== 'oigy');
  try {
    for (const [name, reason] of unknownSections(file)) job.leaveOut('section', { name }, reason);
    if (only !== undefined) job.access.compareVhost(only, file.metadata);
    for (const section of SECTION_NAMES) {
      const isWide = FEDERATION_WIDE.includes(section);
      const placed = (entry: Entry): Entry =>
        isWide ? entry : { ...entry, vhost: only ?? entry.vhost ?? original };
      if (isWide && only !== undefined) {
        for (const entry of sections[section])
          job.leaveOut(SECTIONS[section], entry, 'only one vhost is being imported');
      } else {
        for (const entries of roundsOf(section, sections[section]))
          await job.section(section, entries.map(placed));
      }
    }
    return job.report;
  } finally {
    job.close();
  }
}
