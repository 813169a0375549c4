import type { Plugin } from '../../../../app/feature/index.ts';
import { ok, routesFor } from '../../../../app/http/index.ts';
import {
  argumentsOf,
  BrokerError,
  integerOf,
  type Router,
  type Rule,
} from '../../../../broker/core/index.ts';

const MAX_WEIGHT = 10;

/** Brokers that run in one process share this count. */
let routed = 0;

/** How many messages in a row a binding gets. Throws if its `weight` argument is invalid. */
function weightOf(table: ReturnType<typeof argumentsOf>): number {
  const field = table.get('weight');
  if (field === undefined) return 1;
  const weight = integerOf(field);
  if (weight === undefined || weight < 1 || weight > MAX_WEIGHT) {
    throw new BrokerError('PRECONDITION_FAILED', `weight must be a whole number from 1 to ${MAX_WEIGHT}`);
  }
  return weight;
}

function createRouter<Bound extends Rule>(): Router<Bound> {
  // The first binding has the turn. Each maps to the number of messages left in its turn.
  const turns = new Map<Bound, number>();
  const enqueue = (binding: Bound) => void turns.set(binding, weightOf(argumentsOf(binding)));
  return {
    readsKey: false,
    add: enqueue,
    remove: (binding) => void turns.delete(binding),
    route(_routingKey, routing) {
      const [turn] = turns;
      if (turn === undefined) return;
      const [binding, left] = turn;
      if (left > 1) {
        turns.set(binding, left - 1);
      } else {
        turns.delete(binding);
        enqueue(binding);
      }
      routing.matched(binding);
      routed++;
    },
  };
}

export const plugin: Plugin = {
  claims: {
    exchangeTypes: { 'x-round-robin': { createRouter, checkBinding: (table) => void weightOf(table) } },
  },
  start: () => ({
    routes: routesFor('all', { 'GET /api/round-robin': () => ok({ routed }) }),
    metrics: () => ({
      oigy_round_robin_routed_total: ['Messages that x-round-robin exchanges have routed', routed],
    }),
  }),
};
