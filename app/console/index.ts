/** The web console. `page/` runs in the browser. This index exports what the page and the broker both compile against. */
export * from './shapes.ts';
