/** Settles as `work` does, or resolves after `ms`. Its timer keeps no process alive. */
export function atMost(ms: number, work: Promise<unknown>): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms).unref();
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
