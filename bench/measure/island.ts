import { setTimeout as sleep } from 'node:timers/promises';
import { Crowd } from '../load/crowd.ts';
import type { Gaps } from '../load/gaps.ts';
import { demandAllKept, type Figures, queueOn, type Rig, type Trial, withThreeBrokers } from './trial.ts';

const WARM_UP_MS = 1000;
/** For each of the twelve publishers. */
const PER_SECOND = 50;
const PREFETCH = 50;
/** The brokers that have clients. `a` is the one that is cut off. */
const SIDES = { 'cut-off side': 'a', 'other side': 'c' };
/** A queue's home and standby, by what `a` is to it. */
const ROLES = { home: ['a', 'b'], standby: ['b', 'a'], neither: ['b', 'c'] } as const;

/** A queue for each role. */
async function crowdsOf({ cluster, own }: Rig, stem: string): Promise<Map<string, Crowd>> {
  const crowds = new Map<string, Crowd>();
  for (const [role, [home, standby]] of Object.entries(ROLES))
    crowds.set(role, own(new Crowd(await queueOn(cluster, home, standby, `${stem}-${role}`))));
  return crowds;
}

/** Puts a publisher and a consumer of each queue on each side. Returns their gaps, by what they measure. */
async function startTraffic({ cluster }: Rig, crowds: Map<string, Crowd>): Promise<Map<string, Gaps>> {
  const gaps = new Map<string, Gaps>();
  for (const [role, crowd] of crowds) {
    for (const [side, name] of Object.entries(SIDES)) {
      const url = cluster.broker(name).amqpUrl;
      gaps.set(`${role}, ${side}: gap in deliveries, ms`, (await crowd.consumeAt(url, PREFETCH)).gaps);
      gaps.set(`${role}, ${side}: gap in confirms, ms`, (await crowd.publishAt(url, PER_SECOND)).gaps);
    }
  }
  return gaps;
}

function take(gaps: Map<string, Gaps>): Figures {
  return Object.fromEntries(Array.from(gaps, ([what, each]) => [what, each.takeMs()]));
}

/** One broker is cut off, with clients on both sides. Queues without a consumer give the merge its work. */
export function islandFor(cutMs: number): Trial {
  return (setting) =>
    withThreeBrokers(setting, { networks: 1 }, async (rig) => {
      const { cluster } = rig;
      const flowing = await crowdsOf(rig, 'flowing');
      const piling = Array.from((await crowdsOf(rig, 'piling')).values());
      const gaps = await startTraffic(rig, flowing);
      for (const crowd of piling)
        for (const name of Object.values(SIDES))
          await crowd.publishAt(cluster.broker(name).amqpUrl, PER_SECOND);
      await sleep(WARM_UP_MS);
      take(gaps);

      await cluster.lan.cut('a');
      // Dials repeat at a fixed pace, so the healing must fall anywhere between two.
      await sleep(cutMs + Math.random() * 1000);
      const whileCut = take(gaps);
      for (const crowd of piling) crowd.stopPublishing();
      const healedAtMs = performance.now();
      await cluster.lan.heal();
      for (const crowd of piling) await crowd.consumeAt(cluster.broker('c').amqpUrl, 10 * PREFETCH);
      await Promise.all(piling.map((crowd) => crowd.drain()));
      await cluster.agreed();
      const merging = {
        'from healing until merged, ms': performance.now() - healedAtMs,
        'longest gap of any client meanwhile, ms': Math.max(...Object.values(take(gaps))),
      };

      setting.tell(await cluster.broker('a').get('/api/recoveries'));
      await Promise.all(Array.from(flowing.values(), (crowd) => crowd.drain()));
      for (const { ledger, dropped } of [...flowing.values(), ...piling])
        demandAllKept(ledger.report(), dropped);
      return { ...whileCut, ...merging };
    });
}
