/** The bindings of `x-content` exchanges, as they are listed and announced. */
import { argumentsOf, type RunningCore } from '../../broker/core/index.ts';
import type { BindingDefinition, Catalog } from '../../broker/federation/index.ts';
import { ContentRouter } from './content-router.ts';
import { CONTENT_KIND, questionOf } from './content-topic.ts';

/** The fields are named as in the HTTP API and in events. */
export interface TopicListing {
  readonly vhost: string;
  readonly exchange: string;
  /** The binding's routing key, which a content exchange has no other use for. */
  readonly name: string;
  readonly destination: string;
  readonly destination_type: BindingDefinition['destinationKind'];
  readonly language: string;
  readonly expression: string;
  readonly namespaces: Readonly<Record<string, string>>;
  readonly replay: boolean;
}

/** Statistics of one broker's publishes to one exchange. The keys of `topics` are the bindings' arguments in base64. */
export interface ContentCounts {
  readonly vhost: string;
  readonly exchange: string;
  readonly unparsable: number;
  readonly problem: string | undefined;
  readonly topics: Readonly<Record<string, { readonly matched: number; readonly overBudget: number }>>;
}

/** Undefined for a binding that is no topic. */
export function describeTopic(catalog: Catalog, binding: BindingDefinition): TopicListing | undefined {
  const { vhost, source: exchange, routingKey: name, destination, destinationKind } = binding;
  if (catalog.exchanges.get(vhost, exchange)?.definition.kind !== CONTENT_KIND) return undefined;
  const table = argumentsOf(binding);
  const question = questionOf(table);
  if (question === undefined) return undefined;
  const [namespaces, replay] = [
    Object.fromEntries(question.namespaces),
    table.get('x-replay')?.value === true,
  ];
  return {
    vhost,
    exchange,
    name,
    destination,
    destination_type: destinationKind,
    ...question,
    namespaces,
    replay,
  };
}

export function contentCounts(
  catalog: Catalog,
  { management }: Pick<RunningCore, 'management'>,
): ContentCounts[] {
  return Array.from(catalog.exchanges.all()).flatMap(({ definition }) => {
    const router = management.routerOf(definition);
    if (!(router instanceof ContentRouter)) return [];
    const topics = Object.fromEntries(
      Array.from(router.topics, ([key, { matched, overBudget }]) => [key, { matched, overBudget }]),
    );
    const { unparsable, problem } = router;
    return [{ vhost: definition.vhost, exchange: definition.name, unparsable, problem, topics }];
  });
}
