/** An XML parser for XPath. It takes time and memory in proportion to the text, and never expands or fetches entities. */
export { parseXml } from './parser.ts';
export * from './tree.ts';
