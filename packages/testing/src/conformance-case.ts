/** One check of a port. Hand it to any runner: `test(name, run)`. */
export interface ConformanceCase {
  name: string;
  /** Rejects if the check fails. */
  run(): Promise<void>;
}
