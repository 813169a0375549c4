/** What content topics claim in the core: the exchange type `x-content`, whose bindings ask about a message's content. */
import type { Claims, Hooks } from '../../broker/core/index.ts';
import type { BindingDefinition } from '../../broker/federation/index.ts';
import { ContentRouter } from './content-router.ts';
import { CONTENT_KIND, checkContentBinding } from './content-topic.ts';
import { describeTopic } from './topics.ts';

export const claims: Claims = {
  exchangeTypes: {
    [CONTENT_KIND]: { createRouter: () => new ContentRouter(), checkBinding: checkContentBinding },
  },
  start({ federation: { catalog, self }, announce }): Hooks {
    const tell = (routingKey: string, binding: BindingDefinition): void => {
      const topic = describeTopic(catalog, binding);
      // The event is deferred because the catalog may be in the middle of a change.
      if (topic !== undefined) queueMicrotask(() => announce(routingKey, topic));
    };
    // A binding also goes with its queue, and every broker hears of that. Only the exchange's home announces it.
    const stop = catalog.bindingChanged.on(({ item, present }) => {
      if (!present && catalog.exchanges.get(item.vhost, item.source)?.placement.home === self.broker)
        tell('topic.deleted', item);
    });
    return { bound: (binding) => tell('topic.created', binding), stop };
  },
};
