// Numbers and indices in words, as `numeral` and `phrases.py` write them.

const rounders = {};

/** A number to `digits` significant digits. Whole numbers below a billion are exact. */
export function numeral(number, digits = 4) {
  if (number === undefined) return "left out";
  if (Number.isNaN(number)) return "NaN";
  if (number < 0) return `−${numeral(-number, digits)}`;
  if (number === Infinity) return "inf";
  const isWhole = Number.isInteger(number) || number >= 10 ** digits;
  if (isWhole && number < 1e9) return String(Math.round(number));
  const options = {
    maximumSignificantDigits: digits,
    roundingMode: "halfEven",
    useGrouping: false,
  };
  rounders[digits] ??= new Intl.NumberFormat("en-US", options);
  const rounded = Number(rounders[digits].format(number));
  if (rounded >= 1e-4 && rounded < 10 ** digits) return String(rounded);
  return rounded.toExponential().replace("+", "").replace("-", "−");
}

/** A number that follows × or +, in brackets if it is negative. */
export const factor = (number) => (number < 0 ? `(${numeral(number)})` : numeral(number));

export const indexed = (name, index) => (index.length ? `${name}[${index.join(", ")}]` : name);

export function counted(count, noun) {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
