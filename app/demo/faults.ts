/** The routes behind the demo console's buttons, which kill and restart brokers, and cut and heal links. */
import type { Cluster } from '../../bench/index.ts';
import { messageOf } from '../../runtime/index.ts';
import type { DemoState } from '../console/index.ts';
import { DONE, found, HttpError, ok, type Route } from '../http/index.ts';

type Pair = readonly [string, string];

export function pairsOf(names: readonly string[]): Pair[] {
  return names.flatMap((a, index) => names.slice(index + 1).map((b): Pair => [a, b]));
}

/** The routes reach only the demo's own processes, and its proxies between them. */
export function faultRoutes(cluster: Cluster): Route[] {
  const links = pairsOf(cluster.brokers.map(({ name }) => name));
  const cuts = new Set<Pair>();
  const busy = new Set<string>();

  const state = (): DemoState => ({
    brokers: cluster.brokers.map(({ name, ready }) => ({ name, running: ready })),
    cuts: [...cuts],
  });

  const setRunning =
    (shouldRun: boolean): Route['handle'] =>
    async (_, name) => {
      const broker = found(
        cluster.brokers.find((each) => each.name === name),
        `broker ${name}`,
      );
      if (busy.has(name)) throw new HttpError(409, `${name} is just starting or stopping`);
      busy.add(name);
      try {
        if (broker.ready !== shouldRun) await (shouldRun ? broker.start() : broker.kill());
      } catch (error) {
        throw new HttpError(503, messageOf(error));
      } finally {
        busy.delete(name);
      }
      return DONE;
    };

  const setCut =
    (cut: boolean): Route['handle'] =>
    (_, a, b) => {
      const link = found(
        links.find((pair) => a !== b && pair.includes(a) && pair.includes(b)),
        `link between ${a} and ${b}`,
      );
      cluster.network.shape(a, b, { cut });
      if (cut) cuts.add(link);
      else cuts.delete(link);
      return DONE;
    };

  return [
    { method: 'GET', path: '/api/demo', handle: () => ok(state()) },
    { method: 'POST', path: '/api/demo/kill/*', handle: setRunning(false) },
    { method: 'POST', path: '/api/demo/restart/*', handle: setRunning(true) },
    { method: 'POST', path: '/api/demo/cut/*/*', handle: setCut(true) },
    { method: 'POST', path: '/api/demo/heal/*/*', handle: setCut(false) },
  ];
}
