import { testRandomFaults } from './random-faults.ts';

const seeds = Array.from({ length: Number(process.env.OIGY_SEEDS ?? 25) }, (_, index) => index + 1);

testRandomFaults(seeds.slice(1), seeds.slice(1, seeds.length / 2));
