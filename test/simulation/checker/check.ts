import { checkAnswers, checkFalseLosses } from './answers.ts';
import { checkBooks } from './books.ts';
import { checkCopies } from './copies.ts';
import type { Evidence, Report, Violation } from './evidence.ts';

function checkConduct({ conduct, intrusions, hasEnded, hasClosed }: Evidence, report: Report): void {
  const fail = (detail: string): void => report('A good guest', detail);
  if (!hasEnded) fail('Some caller still has no answer, long after the last fault.');
  for (const intrusion of intrusions) fail(intrusion);
  for (const { process, state, couldEndEarly, closedClient, timersLeft, requestsSinceClose } of conduct) {
    if (couldEndEarly) fail(`Nothing kept ${process} alive while it had work.`);
    if (closedClient) fail(`The Redis client of ${process} was closed.`);
    if (state === 'finished') fail(`The script ${process} is kept alive.`);
    if (hasClosed && state === 'closing') fail(`${process} never finished closing.`);
    if (hasClosed && state === 'closed' && timersLeft > 0)
      fail(`${process} has closed, but keeps ${timersLeft} timers.`);
    if (requestsSinceClose > 0) fail(`${process} made ${requestsSinceClose} requests after it had closed.`);
  }
}

/** Judges the six promises of docs/guarantees.md. */
export function check(evidence: Evidence): Violation[] {
  const violations: Violation[] = [];
  const report: Report = (promise, detail) => void violations.push({ promise, detail });
  const model = checkBooks(evidence, report);
  checkAnswers(evidence, model, report);
  checkFalseLosses(evidence, report);
  checkCopies(evidence, model, report);
  checkConduct(evidence, report);
  return violations;
}
