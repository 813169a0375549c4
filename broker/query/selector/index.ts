/**
 * Selectors: conditions on a message's properties, in the SQL-like syntax of JMS. A text is parsed once, within
 * bounds on its length and depth, and its matcher then takes time bounded by the text's and the values' sizes.
 */
export { matcherOf } from './matcher.ts';
export { namesIn } from './names.ts';
export { parseSelector } from './parser.ts';
export { SelectorError } from './tokens.ts';
