/** `/management`: the requests, shaped like HTTP, with which RabbitMQ's own 1.0 clients declare and bind. */
export { ManagementPairs } from './pairs.ts';
