import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Rolldown } from 'tsdown';

const RAW = '?raw';

/** `import text from './file?raw'` */
export const rawText: Rolldown.Plugin = {
  name: 'raw-text',
  resolveId: (id: string, importer?: string) => (importer && id.endsWith(RAW) ? resolve(dirname(importer), id) : null),
  load: (id: string) =>
    id.endsWith(RAW)
      ? { code: `export default ${JSON.stringify(readFileSync(id.slice(0, -RAW.length), 'utf8'))};`, moduleType: 'js' }
      : null,
};
