/** Draws the faults of one phase of a random run, and puts them on the virtual clock. */
import type { SimBroker } from './broker.ts';
import type { Faults } from './faults.ts';
import type { World } from './world.ts';

type FaultStarter = (broker: SimBroker, other: SimBroker, durationMs: number) => () => void;

function exhaustResource(world: World, faults: Faults, broker: SimBroker): () => void {
  const freeBytes = world.pick([undefined, 0, broker.minFreeDiskBytes / 2]);
  return freeBytes === undefined ? faults.useUpMemory(broker) : faults.fillDisk(broker, freeBytes);
}

function faultKinds(world: World, faults: Faults): FaultStarter[] {
  const side = (broker: SimBroker): SimBroker[] =>
    world.brokers.filter((each) => each === broker || world.chance(0.25));
  const siteOf = ({ site }: SimBroker): SimBroker[] => world.brokers.filter((each) => each.site === site);
  const ofSites: FaultStarter[] = [
    (broker) => faults.split(siteOf(broker)),
    (broker) => faults.flap(siteOf(broker)),
    (broker, other) => faults.travel(world.brokers.find(({ plan }) => plan.mobile) ?? broker, other),
  ];
  return [
    (broker) => faults.crash(broker),
    (broker) => faults.crash(broker),
    (broker) => faults.losePower(broker),
    (broker) => faults.wipe(broker),
    (broker) => faults.restore(broker),
    (broker) => faults.freeze(broker),
    (broker) => faults.drain(broker),
    (broker, _, durationMs) => faults.stallDisk(broker, durationMs),
    (broker) => exhaustResource(world, faults, broker),
    (broker) => faults.jumpClock(broker),
    (broker, other) => faults.suspect(broker, other),
    (broker, other) => faults.cut([broker, other]),
    (broker, other) => faults.cutOneWay([broker, other]),
    (broker, other) => faults.delay([broker, other], world.pick([20, 100, 200])),
    (broker) => faults.split(side(broker)),
    (broker) => faults.split(side(broker)),
    (broker) => faults.flap(side(broker)),
    ...(world.hasSites ? ofSites : []),
  ];
}

/**
 * Schedules overlapping faults, all of which are over after `durationMs`. Each phase uses only some kinds of
 * fault, so that runs differ more than they would if all drew from everything.
 */
export function scheduleOverlappingFaults(world: World, faults: Faults, durationMs: number): void {
  const all = faultKinds(world, faults);
  const kinds = [world.pick(all), ...all.filter(() => world.chance(0.4))];
  for (const broker of world.brokers)
    world.scheduler.after(world.between(0, durationMs / 2), () => faults.backUp(broker));
  for (let left = 1 + world.random.below(8); left > 0; left--) {
    const startMs = world.between(0, durationMs - 500);
    const lastsMs = Math.min(
      world.pick(world.hasSites ? [300, 1200, 4000, 15_000, 15_000] : [30, 300, 1200, 4000]) *
        world.between(0.5, 1.2),
      durationMs - startMs - 1,
    );
    world.scheduler.after(startMs, () => {
      const broker = world.pick(world.brokers);
      const other = world.pick(world.brokers.filter((each) => each !== broker));
      world.scheduler.after(lastsMs, world.pick(kinds)(broker, other, lastsMs));
    });
  }
}

/** Schedules one lasting state: a split, brokers that are down or out of resources, or both. The rest must work on. */
export function scheduleLastingFault(world: World, faults: Faults, durationMs: number): void {
  world.scheduler.after(world.between(300, 800), () => {
    const cutSite = world.hasSites && world.chance(0.5) ? world.pick(world.brokers).site : undefined;
    const side = world.brokers.filter(({ site }) =>
      cutSite === undefined ? world.chance(0.4) : site === cutSite,
    );
    const exhausted = world.chance(0.5) ? world.brokers.filter(() => world.chance(0.5)) : [];
    const victims = world.brokers.filter(() => world.chance(0.25));
    const undos = [
      faults.split(side),
      ...exhausted.map((broker) => exhaustResource(world, faults, broker)),
      ...victims.map((broker) => (world.chance(0.5) ? faults.crash(broker) : faults.freeze(broker))),
    ];
    for (const undo of undos) world.scheduler.after(durationMs - 801, undo);
  });
}
