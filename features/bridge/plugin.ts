/** The bridges' part in a broker: it runs those that are homed here, and offers them in the HTTP API. */
import type { Plugin } from '../../app/feature/index.ts';
import type { Metrics, MetricValues } from '../../app/http/api/index.ts';
import { windowShare } from '../../runtime/index.ts';
import { claims } from './claims.ts';
import {
  type BridgeFigures,
  BridgeRunner,
  bridgesIn,
  forgetBridgesIn,
  importShovel,
  OFFSETS,
  putBridge,
} from './control/index.ts';
import { bridgeRoutes } from './routes.ts';

function bridgeMetrics(figures: readonly BridgeFigures[]): Metrics {
  const each = (valueOf: (row: BridgeFigures) => number): MetricValues =>
    figures.map((row) => [{ vhost: row.vhost, bridge: row.name }, valueOf(row)]);
  return {
    oigy_bridge_running: [
      'Whether a bridge homed here can carry messages',
      each(({ state }) => Number(state === 'running')),
    ],
    oigy_bridge_forwarded_total: ['Messages that its target confirmed', each(({ forwarded }) => forwarded)],
    oigy_bridge_refused_total: ['Messages that it set aside', each(({ refused }) => refused)],
  };
}

export const plugin: Plugin = {
  claims,
  start(parts) {
    parts.federation.catalog.treatAsCheckpoints(OFFSETS);
    const runner = new BridgeRunner({ ...parts, windowShare: windowShare(parts.alarm.maxMemoryBytes) });
    const allFigures = parts.operator.shareRows('bridges', () => runner.figures());
    return {
      routes: bridgeRoutes(parts, allFigures),
      metrics: () => bridgeMetrics(runner.figures()),
      // An export includes the passwords in the URLs, since it couldn't be imported without them.
      exportParameters: () =>
        bridgesIn(parts.federation.catalog).map(({ vhost, name, source, target, prefetch }) => ({
          component: 'bridge',
          vhost,
          name,
          value: { source, target, prefetch },
        })),
      importParameter: {
        bridge: ({ vhost, name, value }) => putBridge(parts, vhost, name, value),
        shovel: ({ vhost, name, value }) => importShovel(parts, vhost, name, value),
      },
      vhostDeleted: (vhost) => forgetBridgesIn(parts, vhost),
      stop: () => runner.stop(),
    };
  },
};
