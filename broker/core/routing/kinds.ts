import type { Table } from '../../codec/amqp091/index.ts';
import { ContentRouter } from '../../../features/content-topics/content-router.ts';
import { CONTENT_KIND, checkContentBinding } from '../../../features/content-topics/content-topic.ts';
import { checkHeadersBinding, HeadersRouter } from './headers-router.ts';
import { DirectRouter, FanoutRouter, type Router, type Rule } from './router.ts';
import { TopicRouter } from './topic-router.ts';

interface ExchangeKind {
  readonly Router: new <Bound extends Rule>() => Router<Bound>;
  /** Throws, or rejects with, a `BrokerError` for arguments that a binding can't have. */
  readonly checkBinding?: (table: Table) => void | Promise<void>;
}

export const EXCHANGE_KINDS: ReadonlyMap<string, ExchangeKind> = new Map<string, ExchangeKind>([
  ['direct', { Router: DirectRouter }],
  ['fanout', { Router: FanoutRouter }],
  ['topic', { Router: TopicRouter }],
  ['headers', { Router: HeadersRouter, checkBinding: checkHeadersBinding }],
  [CONTENT_KIND, { Router: ContentRouter, checkBinding: checkContentBinding }],
]);
