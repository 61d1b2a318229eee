// `node --import ./scripts/source.mjs FILE.ts` runs the sources without a build.
import { register } from 'node:module';
import { fileURLToPath } from 'node:url';
import { register as registerTypeScript } from 'tsx/esm/api';

registerTypeScript({ tsconfig: fileURLToPath(new URL('../tsconfig.json', import.meta.url)) });
register('./raw-hooks.mjs', import.meta.url);
