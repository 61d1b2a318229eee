import { createLedger, memoryStore } from '../../core/src/index.ts';

export default () => ({ ledger: createLedger({ store: memoryStore() }), console: { timeZone: 'Asia/Shanghai' } });
