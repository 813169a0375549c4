/** What a scenario can run against, behind one interface: oigy's processes, RabbitMQ's, a given URL, or the simulator. */
export { oigyTarget, type Programs, rabbitMqTarget, urlTarget } from './real.ts';
export { simulatedTarget } from './simulated.ts';
export type { Deployment, Machine, Target } from './target.ts';
