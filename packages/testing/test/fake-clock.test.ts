import { fakeClock } from '@kucun/testing';
import { expect, test } from 'vitest';

test('stands still until it is advanced or set', () => {
  const clock = fakeClock('2031-05-01T08:00:00+08:00');
  expect(clock.now()).toBe(Date.UTC(2031, 4, 1));
  clock.advance(1500);
  expect(clock.now()).toBe(Date.UTC(2031, 4, 1) + 1500);
  clock.set(new Date(42));
  expect(clock.now()).toBe(42);
});

test('refuses what is not a time', () => {
  expect(() => fakeClock('soon')).toThrow('soon is not a time');
  expect(() => fakeClock().advance(-1)).toThrow(RangeError);
  expect(() => fakeClock().advance(Number.NaN)).toThrow(RangeError);
});
