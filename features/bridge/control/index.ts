/** Manages bridges: validates and stores their definitions, imports shovels, and runs each bridge on one broker. */
export { deleteBridge, forgetBridgesIn, putBridge } from './changes.ts';
export { type BridgeDefinition, ownQueueOf, shownEnd, sourceOf } from './definition.ts';
export { type BridgeFigures, BridgeRunner } from './runner.ts';
export { importShovel } from './shovels.ts';
export { bridgesIn, OFFSETS } from './store.ts';
