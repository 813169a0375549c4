/** The bindings of `x-content` exchanges, as they are listed and announced. */
import type { BindingDefinition } from '../../broker/federation/index.ts';
import type { Context } from '../../broker/core/context.ts';
import { argumentsOf } from '../../broker/core/fields.ts';
import { isReplaying } from '../retention/settings.ts';
import { ContentRouter } from './content-router.ts';
import { questionOf } from './content-topic.ts';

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

/** Of one broker's publishes to one exchange. `topics` is by the bindings' arguments, in base64. */
export interface ContentCounts {
  readonly vhost: string;
  readonly exchange: string;
  readonly unparsable: number;
  readonly problem: string | undefined;
  readonly topics: Readonly<Record<string, { readonly matched: number; readonly overBudget: number }>>;
}

export class Topics {
  constructor(
    private readonly context: Context,
    announce: (routingKey: string, json: object) => void,
  ) {
    const { catalog, federation, tables } = context;
    const tell = (routingKey: string, binding: BindingDefinition): void => {
      const topic = this.describe(binding);
      // The catalog may be in the middle of a change.
      if (topic !== undefined) queueMicrotask(() => announce(routingKey, topic));
    };
    tables.boundHere.on((binding) => tell('topic.created', binding));
    // A binding also goes with its queue, of which every broker hears. One of them must tell.
    catalog.bindingChanged.on(({ item, present }) => {
      if (
        !present &&
        catalog.exchanges.get(item.vhost, item.source)?.placement.home === federation.self.broker
      )
        tell('topic.deleted', item);
    });
  }

  /** Undefined for a binding that is no topic. */
  describe(binding: BindingDefinition): TopicListing | undefined {
    const { vhost, source: exchange, routingKey: name, destination, destinationKind } = binding;
    const question = this.routerOf(vhost, exchange) && questionOf(argumentsOf(binding));
    if (question === undefined) return undefined;
    const { language, expression, namespaces } = question;
    return {
      vhost,
      exchange,
      name,
      destination,
      destination_type: destinationKind,
      language,
      expression,
      namespaces: Object.fromEntries(namespaces),
      replay: isReplaying(binding),
    };
  }

  counts(): ContentCounts[] {
    return Array.from(this.context.catalog.exchanges.all()).flatMap(({ definition: { vhost, name } }) => {
      const router = this.routerOf(vhost, name);
      if (router === undefined) return [];
      const topics = Array.from(
        router.topics,
        ([key, { matched, overBudget }]) => [key, { matched, overBudget }] as const,
      );
      const { unparsable, problem } = router;
      return [{ vhost, exchange: name, unparsable, problem, topics: Object.fromEntries(topics) }];
    });
  }

  private routerOf(vhost: string, name: string): ContentRouter<never> | undefined {
    const router = this.context.tables.graph(vhost).exchanges.get(name)?.router;
    return router instanceof ContentRouter ? (router as ContentRouter<never>) : undefined;
  }
}
