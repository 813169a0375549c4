/** Bridges as the operator knows them: their definitions, which every broker has, and which broker runs each. */
export { deleteBridge, forgetBridgesIn, putBridge } from './changes.ts';
export { type BridgeDefinition, ownQueueOf, shownEnd, sourceOf } from './definition.ts';
export { type BridgeFigures, BridgeRunner } from './runner.ts';
export { importShovel } from './shovels.ts';
export { bridgesIn } from './store.ts';
