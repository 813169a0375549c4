export const keys = (count) => Array.from({ length: count }, (_, index) => `queue-${index}`);
