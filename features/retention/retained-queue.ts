export { RetainedQueueHome as KeeperHome } from './replay/retained-queue.ts';
