import { testTwin } from './twin.ts';

testTwin([0]);
