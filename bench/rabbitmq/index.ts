/** A local RabbitMQ, as the reference for `oigy bench --against rabbitmq` and for the system tests. */
export { findPrefix, type RabbitMqCluster, startRabbitMqCluster } from './server.ts';
