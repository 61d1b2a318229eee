/** `found`: the command ran, and found something that needs a person. */
export const EXIT = { failed: 1, badInput: 2, found: 3 } as const;

export function exitCodeOf(error: unknown): number {
  return (error as { code?: unknown } | undefined)?.code === 'INVALID_INPUT' ? EXIT.badInput : EXIT.failed;
}
