/** Questions about what a body says, with bounds on size, depth and work. A language is loaded on first use. */
export { ExpressionError } from './limits.ts';
export type { XPath } from './xpath/index.ts';

export const loadXPath = (): Promise<typeof import('./xpath/index.ts')> => import('./xpath/index.ts');
