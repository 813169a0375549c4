import { pluginsOf } from '../../../bench/sim/world.ts';
import * as builtIn from '../../../features/index.ts';

export const features = Object.values(builtIn);
/** For a `WorldPlan`, so that its brokers have every feature, as real ones do. */
export const plugins = await pluginsOf(features);
