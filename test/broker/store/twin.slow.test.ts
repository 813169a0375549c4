import { testTwin } from './twin.ts';

const seeds = Array.from({ length: Number(process.env.OIGY_STORE_SEEDS ?? 48) }, (_, seed) => seed);

testTwin(seeds.slice(2));
