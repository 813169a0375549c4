/** Content topics: the exchange type `x-content`, whose bindings choose messages by XPath, JSONPath or a selector. */
import type { Feature } from '../../app/feature/index.ts';

export const contentTopics: Feature = {
  name: 'content-topics',
  load: async () => (await import('./plugin.ts')).plugin,
  benchmarks: async () => (await import('./bench/index.ts')).benchmarks,
};
