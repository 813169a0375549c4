import { checkHeadersBinding, HeadersRouter } from './headers-router.ts';
import { DirectRouter, type ExchangeType, FanoutRouter } from './router.ts';
import { TopicRouter } from './topic-router.ts';

/** The part of a feature's `Claims` that routing reads. */
interface RoutingClaims {
  readonly exchangeTypes?: Readonly<Record<string, ExchangeType>>;
  readonly bindingArguments?: { readonly names: readonly string[] };
}

/** The exchange types that a broker offers, by name: AMQP's four, and those that its features claim. */
export function exchangeTypesWith(claims: readonly RoutingClaims[]): ReadonlyMap<string, ExchangeType> {
  const claimed = claims.flatMap((each) => each.bindingArguments?.names ?? []);
  return new Map<string, ExchangeType>([
    ['direct', { createRouter: () => new DirectRouter() }],
    ['fanout', { createRouter: () => new FanoutRouter() }],
    ['topic', { createRouter: () => new TopicRouter() }],
    ['headers', { createRouter: () => new HeadersRouter(claimed), checkBinding: checkHeadersBinding }],
    ...claims.flatMap((each) => Object.entries(each.exchangeTypes ?? {})),
  ]);
}
