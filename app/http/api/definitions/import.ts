/** Adds a file's definitions to the existing ones. An entry that can't be imported is reported, and the rest go on. */
import { type Client, type RunningCore, textOf, type User } from '../../../../broker/index.ts';
import { exchangeIn, queueIn, textField } from '../../bodies/index.ts';
import { spellingOf } from '../../exact-numbers.ts';
import { argumentsFromJson, tableToJson } from '../../json/index.ts';
import { bindingEntry } from '../bindings.ts';
import type { ApiExtension } from '../extension.ts';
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
/** Global parameters that only say which RabbitMQ cluster wrote the file. They are ignored without a report. */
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

/**
 * A text by which bindings are compared. JSON has one kind of number, so an exported binding may come back with other
 * bytes, and must not be added twice.
 */
function bindingIdentity(entry: object): string {
  return JSON.stringify(entry, (_, value: unknown) =>
    isEntry(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}

class DefinitionsImport {
  readonly report: ImportReport = { imported: {}, left_out: [] };
  readonly access: AccessImport;
  private readonly clients = new Map<string, Client>();
  private readonly bound: ReadonlySet<string>;
  private readonly operatorPolicies: PolicyImport;
  private readonly importers: Record<Section, (entry: Entry) => Promise<'ignored' | void>>;

  constructor(
    private readonly core: RunningCore,
    private readonly features: readonly ApiExtension[],
    administrator: User,
    isFromRabbitMq: boolean,
  ) {
    const { management } = core;
    const actor = management.importer(administrator);
    const policies = new PolicyImport(management, actor, this.report, 'policies');
    this.operatorPolicies = new PolicyImport(management, actor, this.report, 'operator-policies');
    this.access = new AccessImport(management, actor, this.report, isFromRabbitMq);
    this.bound = new Set(management.bindings(actor).map(bindingEntry).map(bindingIdentity));
    this.importers = {
      users: (entry) => this.access.user(entry),
      vhosts: (entry) => this.access.vhost(entry),
      topic_permissions: (entry) => this.access.topicPermission(entry),
      permissions: (entry) => this.access.permission(entry),
      policies: (entry) => policies.policy(entry),
      exchanges: (entry) => this.exchange(entry),
      queues: (entry) => this.queue(entry),
      bindings: (entry) => this.binding(entry),
      parameters: (entry) => this.parameter(entry),
      global_parameters: async ({ name }) =>
        LABELS.includes(name) ? 'ignored' : refuse('there are no global parameters'),
    };
  }

  async section(section: Section, entries: readonly Entry[]): Promise<void> {
    const one = async (entry: Entry): Promise<void> => {
      try {
        if ((await this.importers[section](entry)) === 'ignored') return;
        this.report.imported[section] = (this.report.imported[section] ?? 0) + 1;
      } catch (error) {
        leaveOut(this.report, SECTIONS[section], entry, reasonOf(error));
      }
    };
    for (let at = 0; at < entries.length; at += AT_ONCE)
      await Promise.all(entries.slice(at, at + AT_ONCE).map(one));
  }

  close(): void {
    for (const client of this.clients.values()) client.close();
  }

  private async exchange(entry: Entry): Promise<'ignored' | undefined> {
    const [name] = required(entry, 'name');
    // rabbitmqctl exports RabbitMQ's own, such as its log, and no import declares them.
    if (name.startsWith('amq.rabbitmq.')) return 'ignored';
    await this.clientFor(entry).declareExchange(exchangeIn(durableByDefault(entry), name));
    return undefined;
  }

  private async queue(entry: Entry): Promise<void> {
    const queue = queueIn(durableByDefault(entry), ...required(entry, 'name'));
    const table = new Map(queue.arguments);
    const type = textOf(table.get('x-queue-type'));
    if (type === 'stream') refuse('there are no streams');
    // Some versions of RabbitMQ write this for a queue that named no type.
    if (type === 'undefined') table.delete('x-queue-type');
    await this.clientFor(entry).declareQueue({ ...queue, arguments: table });
  }

  private async binding(entry: Entry): Promise<void> {
    const [vhost, source, destination] = required(entry, 'vhost', 'source', 'destination');
    const [destinationKind] = required(entry, 'destination_type');
    if (destinationKind !== 'queue' && destinationKind !== 'exchange')
      refuse('destination_type must be queue or exchange');
    const routingKey = textField(entry, 'routing_key') ?? '';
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

  private async parameter(entry: Entry): Promise<void> {
    const [component] = required(entry, 'component');
    if (component === 'operator_policy') return this.operatorPolicies.policy(entry);
    if (component === 'vhost-limits')
      return this.access.limits('vhost', ...required(entry, 'vhost'), entry.value);
    const importers = new Map(this.features.flatMap((each) => Object.entries(each.importParameter ?? {})));
    const put = importers.get(component) ?? refuse(`there is no component ${component}`);
    const [vhost, name] = required(entry, 'vhost', 'name');
    await put({ component, vhost, name, value: entry.value });
  }

  private clientFor(entry: Entry): Client {
    const [vhost] = required(entry, 'vhost');
    const client = this.clients.get(vhost) ?? this.core.connectAsBroker(vhost);
    this.clients.set(vhost, client);
    return client;
  }
}

/** Splits a section's entries into rounds, each of which is finished before the next begins. */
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
  core: RunningCore,
  features: readonly ApiExtension[],
  administrator: User,
  file: Entry,
  only: string | undefined,
): Promise<ImportReport> {
  const sections = sectionsOf(file);
  const original = textField(file, 'original_vhost_name');
  const vhosts = new Set(
    Object.values(sections).flatMap((entries) => entries.flatMap(({ vhost }) => vhost ?? [])),
  );
  if (only !== undefined && vhosts.size > 1)
    refuse(`these are the definitions of ${vhosts.size} vhosts, and can't go into one`);
  if (only === undefined && original !== undefined)
    sections.vhosts.push({ name: original, metadata: file.metadata });
  const job = new DefinitionsImport(core, features, administrator, file.product_name !== 'oigy');
  try {
    for (const [name, reason] of unknownSections(file)) leaveOut(job.report, 'section', { name }, reason);
    if (only !== undefined) job.access.compareVhost(only, file.metadata);
    for (const section of SECTION_NAMES) {
      const isWide = FEDERATION_WIDE.includes(section);
      const placed = (entry: Entry): Entry =>
        isWide ? entry : { ...entry, vhost: only ?? entry.vhost ?? original };
      if (isWide && only !== undefined) {
        for (const entry of sections[section])
          leaveOut(job.report, SECTIONS[section], entry, 'only one vhost is being imported');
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
