/** Runs scenarios in the simulator, and has the pieces of their text that tests share. */
import { runScenario } from '../../../bench/command.ts';
import { features } from '../sim/features.ts';

export const OPTIONS = { features, only: [], urls: [], simulate: true, screen: { write() {} } };
export const simulate = (text, options = {}) => runScenario('test', text, { ...OPTIONS, ...options });
export const runOf = async (text) => (await simulate(text)).runs[0];
export const ms = (flow, percent) => flow.latency.find((each) => each.percent === percent).ms;

export const FAILOVER = `duration = "4s"\n[topology]\nbrokers = 3
  [[flow]]\nfrom = "b"\nhome = "a"\nstandby = "b"\nto = "c"\nrate = 100\ndeadline = "50ms"\n`;
export const PAIR = `duration = "4s"\n[topology]\nbrokers = 2\n[[flow]]\nto = "b"\ncopies = 1\n`;
export const fault = (kind, more) => `[[fault]]\nat = "2s"\ndo = "${kind}"\n${more.split('; ').join('\n')}\n`;
