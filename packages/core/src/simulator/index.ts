// What the platforms' simulators share. Tests import a platform's own, such as `kucun/jd/simulator`.

export { Simulator } from './simulator.ts';
export type * from './types.ts';
