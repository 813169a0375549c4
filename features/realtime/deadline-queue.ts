export { DeadlineQueue as Lineup } from './subscriptions/index.ts';
