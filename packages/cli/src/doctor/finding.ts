export interface Finding {
  /** A `fault` breaks a promise or stops kucun from working. A `warning` does so only in some uses. */
  severity: 'fault' | 'warning';
  /** As the server names it. */
  setting: string;
  value?: string;
  consequence: string;
  remedy: string;
}

export type Settings = Readonly<Record<string, string | undefined>>;

export interface Rule extends Omit<Finding, 'value'> {
  /** Asked only if the server has the setting. */
  isWrong(value: string, all: Settings): boolean;
}

export function findingsOf(rules: readonly Rule[], settings: Settings): Finding[] {
  return rules.flatMap(({ isWrong, ...finding }) => {
    const value = settings[finding.setting];
    return value !== undefined && isWrong(value, settings) ? [{ ...finding, value }] : [];
  });
}
