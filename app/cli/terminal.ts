export { complain, failureToSay } from './output/index.ts';
