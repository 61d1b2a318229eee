// What the console reads past the public calls. No host or adapter has a use for it.

export { openHolds } from '../ledger/history.ts';
export { searchLevels, searchReservations } from '../ledger/search.ts';
export { TOKEN_WARNING_MS } from '../platform/tokens.ts';
export { membersOf } from '../routing/members.ts';
export { healthOf } from './health.ts';
export { readVitals, VITALS_TIMEOUT_MS, type Vitals } from './vitals.ts';
