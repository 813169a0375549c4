import { isDeepStrictEqual } from 'node:util';
import { type Runtime, sleep, Throttle, type Timer } from '../../runtime/index.ts';
import {
  type BrokerId,
  type FarLink,
  knowsSites,
  nameOf,
  type Topology,
  type WireBytes,
} from '../../topology/index.ts';
import type { Absence, BudgetRow, LinkStatus } from '../http/rows/index.ts';
import type { Ask, FarRoutes, Inquiries } from '../inquiries/index.ts';
import type { Settings } from '../settings/index.ts';
import { absencesIn } from './absence.ts';
import { Budgets, type Statements } from './budgets.ts';
import { type Ends, LinkHistory, type Sighting } from './history.ts';
import { keyFor, siteIn } from './keys.ts';
import { Ledger, type Tallies, type Usage } from './ledger.ts';
import { bothWays, minus, NO_BYTES } from './periods.ts';
import { LinksFile, type SavedLinks } from './saved.ts';

const LOOK_MS = 1000;
/** A gateway with a budget looks this often, which bounds how far a fast link overshoots. */
const BUDGET_LOOK_MS = 100;
const TELLING_PACE = { burst: 3, intervalMs: 1000 };
const LAST_WORD_MS = 500;
/** A crash of all of a site's brokers loses no more than about this share of a budget from the count. */
const UNSAVED_SHARE = 0.01;

/** One of a gateway's own links, as it tells it. */
type LiveLink = Omit<FarLink, 'upForMs'>;

/** What a broker tells the others of its site. This JSON is part of the link format. */
interface News {
  readonly from: BrokerId;
  readonly live: readonly LiveLink[];
  readonly tallies: Tallies;
  readonly budgets: Statements;
  /** Only when two brokers meet. The tallies are then those of all gateways, and the other answers in kind. */
  readonly history?: readonly Sighting[];
}

interface Options {
  readonly runtime: Runtime;
  readonly topology: Topology;
  readonly inquiries: Inquiries;
  readonly settings: Pick<Settings, 'data' | 'link-budget'>;
  readonly saved: SavedLinks | undefined;
}

/** Counts this broker's far bytes, shares them with its site, and stops the messages on links whose budget is spent. */
export class SiteLinks implements FarRoutes {
  private readonly runtime: Runtime;
  private readonly topology: Topology;
  private readonly ledger: Ledger;
  private readonly budgets: Budgets;
  private readonly history: LinkHistory;
  private readonly file: LinksFile;
  private readonly send: Ask<News, News | undefined>;
  private readonly telling: Throttle;
  private readonly unsubscribe: (() => void)[];
  /** The links of each gateway of the site, this broker among them. */
  private readonly live = new Map<BrokerId, readonly LiveLink[]>();
  /** How much of the topology's counts is in the ledger, by peer. */
  private readonly counted = new Map<BrokerId, WireBytes>();
  private usage = new Map<string, Usage>();
  /** By far site: the latest verdict, and the bytes used when that was last worth saving. */
  private readonly verdicts = new Map<string, BudgetRow & { readonly savedBytes: number }>();
  private spent: readonly string[] = [];
  private timer: Timer | undefined;
  private stopped = false;

  constructor({ runtime, topology, inquiries, settings, saved: found }: Options) {
    const { clock } = runtime;
    const saved = found?.site === topology.self.subnet ? found : undefined;
    [this.runtime, this.topology] = [runtime, topology];
    this.ledger = new Ledger(clock, () => Date.now(), saved?.ledger);
    this.budgets = new Budgets(topology, settings['link-budget'], saved?.budgets);
    this.history = new LinkHistory(
      clock,
      saved?.history,
      Math.max(0, this.ledger.dateMs - (saved?.ledger.dateMs ?? 0)),
    );
    this.file = new LinksFile(runtime, settings.data, () => ({
      site: topology.self.subnet,
      ledger: this.ledger.save(),
      budgets: this.budgets.statements(),
      history: this.history.all(),
    }));
    this.send = inquiries.topic('links', (news: News) => {
      this.hear(news);
      return news.history && this.news(true);
    });
    this.telling = new Throttle(clock, () => void this.tell(), TELLING_PACE);
    this.unsubscribe = [topology.found.on((id) => this.meet(id)), topology.changed.on(() => this.look(true))];
    for (const id of this.fellows()) this.meet(id);
    this.look(true);
  }

  /** The site's other brokers that can be asked without crossing a far link. */
  fellows(): BrokerId[] {
    const { topology } = this;
    return topology.members().flatMap(({ id }) => (id !== topology.self.id && this.isFellow(id) ? id : []));
  }

  /** The far link by which traffic for a broker leaves. Without a route, it is the one that would be needed. */
  linkTo(broker: BrokerId): string {
    const { topology } = this;
    const first = topology.route(topology.self.id, broker)?.find(({ isFar }) => isFar);
    const direct = keyFor(topology, first?.to ?? broker) ?? '';
    if (first !== undefined || this.history.has(direct)) return direct;
    const [only, another] = this.history.all().filter(({ peer }) => !topology.member(peer)?.mobile);
    return only === undefined || another !== undefined ? direct : only.link;
  }

  carriedBytes(link: string): number {
    return bothWays(this.usage.get(link)?.total ?? NO_BYTES);
  }

  /** The members that are out of reach for a reason other than a failure of their own. */
  absences(): Map<BrokerId, Absence> {
    return absencesIn(this.topology, this.history.all());
  }

  /** The site's far links, by their keys. It waits for no other broker. */
  statuses(): Map<string, LinkStatus> {
    const { topology } = this;
    const sightings = this.history.all();
    if (sightings.length === 0) return new Map();
    const working = this.working();
    const reached = new Set(
      topology.members().flatMap(({ id, subnet }) => (topology.reachable(id) ? subnet : [])),
    );
    const statusOf = ({ link, gateway, peer, isUp, forMs, isThin, isMetered }: Sighting): LinkStatus => {
      const [site, live, usage] = [siteIn(link), working.get(link), this.usage.get(link)];
      const budget = site === undefined ? null : this.budgets.judge(site, bothWays(usage?.month ?? NO_BYTES));
      const isUnused = site !== undefined && reached.has(site);
      return {
        name: site ?? nameOf(topology, peer),
        site: site ?? topology.self.subnet,
        between_sites: site !== undefined,
        state: isUp
          ? 'up'
          : isUnused
            ? 'unused'
            : [gateway, peer].some((id) => topology.member(id)?.mobile)
              ? 'away'
              : 'down',
        state_ms: forMs,
        gateway: nameOf(topology, gateway),
        far_gateway: nameOf(topology, peer),
        thin: isThin,
        metered: isMetered,
        round_trip_ms: live === undefined ? null : Math.round(live.rttMs * 100) / 100,
        bytes_per_second: live?.bytesPerSecond ?? null,
        today: usage?.today ?? NO_BYTES,
        month: usage?.month ?? NO_BYTES,
        budget,
        spent: budget?.state === 'spent' || live?.isSpent === true,
      };
    };
    return new Map(sightings.map((each) => [each.link, statusOf(each)]));
  }

  /** Tells the site the last counts, and saves them. */
  async stop(): Promise<void> {
    this.look(false);
    this.stopped = true;
    this.timer?.cancel();
    this.telling.stop();
    for (const off of this.unsubscribe) off();
    const told =
      this.counted.size > 0 && Promise.race([this.tell(), sleep(this.runtime.clock, LAST_WORD_MS)]);
    await Promise.all([told, this.file.close()]);
  }

  private isFellow(id: BrokerId): boolean {
    const { topology } = this;
    return topology.reachable(id) && !topology.isFar(id) && knowsSites(topology.member(id));
  }

  private news(isMeeting: boolean): News {
    const from = this.topology.self.id;
    return {
      from,
      live: this.live.get(from) ?? [],
      tallies: this.ledger.tallies(isMeeting ? undefined : from),
      budgets: this.budgets.statements(),
      ...(isMeeting && { history: this.history.all() }),
    };
  }

  private tell(): Promise<unknown> {
    const news = this.news(false);
    return Promise.allSettled(this.fellows().map((id) => this.send(id, news)));
  }

  private meet(id: BrokerId): void {
    this.live.delete(id);
    if (!this.isFellow(id)) return;
    const news = this.news(true);
    // Both ends meet each other, and either's news is answered in kind. So a site without far links says nothing.
    if (!news.history?.length && news.budgets.every(([, budgets]) => budgets.length === 0)) return;
    this.send(id, news)
      .then((answer) => answer && this.hear(answer))
      .catch((error: unknown) =>
        this.runtime.log.error({ error }, "another broker's news of links can't be read"),
      );
  }

  private hear({ from, live, tallies, budgets, history = [] }: News): void {
    if (this.stopped) return;
    this.ledger.readClock();
    this.ledger.merge(from, tallies);
    this.budgets.merge(from, budgets);
    this.live.set(from, live);
    this.observe();
    this.history.merge(history);
    if (tallies.counters.length > 0) this.file.changed(false);
    this.look(true);
  }

  /** The links that are up, by key. Routes show them first, and those of a gateway of link version 1 only there. */
  private working(): Map<string, Ends & LiveLink> {
    const { topology } = this;
    const working = new Map<string, Ends & LiveLink>();
    const unknown = { bytesPerSecond: undefined, isThin: false, isMetered: false, isSpent: false };
    for (const { id: gateway, subnet } of topology.members()) {
      if (subnet !== topology.self.subnet || !topology.reachable(gateway) || topology.isFar(gateway))
        continue;
      for (const { to: peer, rttMs } of topology.linksOf(gateway)) {
        const link = keyFor(topology, peer);
        const live = this.live.get(gateway)?.find((each) => each.peer === peer);
        if (link === undefined || !topology.reachable(peer)) continue;
        if (live !== undefined) working.set(link, { gateway, ...live });
        else if (siteIn(link) !== undefined && !working.has(link))
          working.set(link, { gateway, peer, rttMs, ...unknown });
      }
    }
    return working;
  }

  /** Notes which links are up. A link is dropped once its far end has left the federation, or is near again. */
  private observe(): void {
    const { topology, history } = this;
    if (history.observe(this.working())) this.file.changed(false);
    const sites = new Set(topology.members().map(({ subnet }) => subnet));
    for (const { link, peer, isUp } of history.all()) {
      const site = siteIn(link);
      const isOver =
        site === undefined ? topology.reachable(peer) || !topology.member(peer) : !sites.has(site);
      if (!isUp && isOver) history.delete(link);
    }
  }

  /** Enters the bytes that have crossed since the last look, and returns whether there were any. */
  private count(): boolean {
    const { topology } = this;
    let hasGrown = false;
    for (const [peer, bytes] of topology.wireBytes()) {
      const link = keyFor(topology, peer);
      const more = minus(bytes, this.counted.get(peer) ?? NO_BYTES);
      if (link === undefined || bothWays(more) <= 0) continue;
      this.counted.set(peer, { sent: bytes.sent, received: bytes.received });
      this.ledger.add(topology.self.id, link, more);
      hasGrown = true;
    }
    return hasGrown;
  }

  /** Reads this broker's own links and the clock, and acts on what has changed. */
  private look(hasNews: boolean): void {
    if (this.stopped) return;
    const { topology, ledger } = this;
    const isNewDay = ledger.readClock();
    const hasGrown = this.count();
    const own = topology.farLinks().map(({ peer, rttMs, bytesPerSecond, isThin, isMetered, isSpent }) => ({
      peer,
      rttMs,
      bytesPerSecond,
      isThin,
      isMetered,
      isSpent,
    }));
    const isOther = !isDeepStrictEqual(own, this.live.get(topology.self.id) ?? []);
    this.live.set(topology.self.id, own);
    if (isNewDay) ledger.prune((id, link) => topology.member(id) !== undefined && this.history.has(link));
    if (hasNews || isOther) this.observe();
    if (hasNews || hasGrown || isNewDay) this.judge();
    if (hasGrown || isOther || (isNewDay && this.usage.size > 0)) {
      this.telling.request();
      this.file.changed(false);
    }
    this.timer?.cancel();
    const isGuarding = own.length > 0 && this.verdicts.size > 0;
    this.timer = this.runtime.clock.after(isGuarding ? BUDGET_LOOK_MS : LOOK_MS, () => this.look(false));
  }

  private judge(): void {
    this.usage = this.ledger.usage();
    const spent: string[] = [];
    for (const [link, { month }] of this.usage) {
      const site = siteIn(link);
      if (site === undefined) continue;
      const budget = this.budgets.judge(site, bothWays(month));
      this.noteVerdict(site, budget);
      if (budget?.state === 'spent') spent.push(site);
    }
    if (isDeepStrictEqual(spent, this.spent)) return;
    this.spent = spent;
    this.topology.setSpent(spent);
  }

  /** Logs a budget's change of state, and has the counts saved soon if they have moved by much of it. */
  private noteVerdict(site: string, budget: BudgetRow | null): void {
    const before = this.verdicts.get(site);
    const state = budget?.state ?? 'ok';
    const isNew = state !== (before?.state ?? 'ok');
    if (isNew) {
      const { log } = this.runtime;
      const fields = { site, budget: budget?.bytes, used: budget?.used };
      if (state === 'spent')
        log.warn(
          fields,
          "a link's monthly budget is used up: messages wait until the month ends or link-budget is raised",
        );
      else if (state === 'near') log.warn(fields, 'a link has used 80% of its monthly budget');
      else log.info(fields, 'a link is within its monthly budget again');
      this.telling.request();
    }
    if (budget === null) return void this.verdicts.delete(site);
    const isWorthSaving =
      isNew ||
      before?.bytes !== budget.bytes ||
      budget.used - before.savedBytes > UNSAVED_SHARE * budget.bytes;
    if (isWorthSaving) this.file.changed(true);
    this.verdicts.set(site, { ...budget, savedBytes: isWorthSaving ? budget.used : before.savedBytes });
  }
}
