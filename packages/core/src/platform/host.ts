import { within } from '../support/waiting.ts';

/** How long a function of the host's may keep other work waiting. */
export const HOST_PATIENCE_MS = 30_000;

/** What the function in the option `name` gives. Throws if it takes too long. */
export function fromHost<Answer>(name: string, answer: Answer | Promise<Answer>): Promise<Answer> {
  return within(HOST_PATIENCE_MS, Promise.resolve(answer), `The function ${name} gave no answer`);
}
