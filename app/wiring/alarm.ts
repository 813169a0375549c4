export * from '../resources/alarm.ts';
