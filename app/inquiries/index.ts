/**
 * How a broker asks the others for what only they know, on an operator's behalf. inquiries.ts is the protocol, and
 * far-questions.ts decides when a question may cross a far link.
 */
export { FarQuestions, type FarRoutes, type Question } from './far-questions.ts';
export { type Ask, Inquiries } from './inquiries.ts';
