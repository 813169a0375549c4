export * from '../api/definitions/report.ts';
