/**
 * `oigy bench sites`: real brokers at sites that are joined by thin and broken links. network.ts makes the sites and
 * their uplinks, federation.ts and baselines.ts start brokers there, and stream.ts publishes and accounts for messages.
 * The cases are in costs.ts, thin-links.ts, outages.ts and restarts.ts, and study.ts runs each of them as a trial.
 */
export { sites } from './study.ts';
