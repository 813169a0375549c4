export { Replay as replayAndBind } from './replay/replay.ts';
