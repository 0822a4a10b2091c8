// Formats numbers and times. Times are in UTC, as in the CLI.

const UNITS_S = [
  ["year", 31_536_000],
  ["week", 604_800],
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
  ["second", 1],
];

export const formatNumber = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sumValues = (values) => values.reduce((total, value) => total + value, 0);

export const formatIso = (time) => new Date(time).toISOString();
export const formatDate = (time) => formatIso(time).slice(0, 10);
export const formatTime = (time) => formatIso(time).slice(11, 19);
export const formatDateTime = (time) => `${formatDate(time)} ${formatIso(time).slice(11, 16)}`;

function formatDuration(seconds) {
  const [unit, unitSeconds] = UNITS_S.find(([, unitSeconds]) => seconds >= unitSeconds) ?? UNITS_S.at(-1);
  return formatCount(Math.floor(seconds / unitSeconds), unit);
}

/** Format `seconds` to follow "each" or "the last": "hour", not "1 hour". */
export const formatPeriod = (seconds) => formatDuration(seconds).replace(/^1 /, "");

/** Format `time` as an age if it is within the last day, or else as a date and time. */
export function formatRelativeTime(time) {
  const ageSeconds = (Date.now() - new Date(time)) / 1000;
  if (Math.abs(ageSeconds) < 60) return "just now";
  return ageSeconds > 0 && ageSeconds < 86_400 ? `${formatDuration(ageSeconds)} ago` : formatDateTime(time);
}

export function truncateText(text, maxLength) {
  const codePoints = [...text];
  return codePoints.length > maxLength ? `${codePoints.slice(0, maxLength - 1).join("")}…` : text;
}
