const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const money = new Intl.NumberFormat("en", {
  style: "currency",
  currency: "USD",
  maximumFractionDigits: 4,
});

export const amount = (value) => rounded.format(value);
export const count = (value) => whole.format(value);
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${count(share * 100)}%`;
export const dollars = (micros) => money.format(micros / 1e6);

export function duration(micros) {
  if (micros >= 1e6) {
    return `${amount(micros / 1e6)} s`;
  }
  return micros === 0 ? "0" : `${amount(micros / 1e3)} ms`;
}

export function moment(epochMicros) {
  const options = { dateStyle: "medium", timeStyle: "short" };
  return new Date(epochMicros / 1e3).toLocaleString(undefined, options);
}

// Shows the characters that would hide or reorder their neighbours.
export function visible(text) {
  const escaped = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029\u200b\ufeff]/gu, escaped);
}
