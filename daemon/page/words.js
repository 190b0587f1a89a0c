// How times, figures and names are written. Every time is in UTC, as the windows are.

import { site } from "./api.js";

export const HOUR = 3600e3;
export const DAY = 24 * HOUR;
export const step = () => site.status.window_seconds * 1000;
export const mixStep = () => site.status.mix_window_seconds * 1000;
export const iso = (time) => new Date(time).toISOString().replace(".000", "");

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
export const month = (time) => MONTHS[new Date(time).getUTCMonth()];
export const date = (time) => `${new Date(time).getUTCDate()} ${month(time)}`;
export const clock = (time, length = 60e3) => iso(time).slice(11, length < 60e3 ? 19 : 16);

export function when(time, length = step()) {
  const day = `${date(time)} ${new Date(time).getUTCFullYear()}`;
  return length >= DAY ? day : `${day}, ${clock(time, length)} UTC`;
}

export const windowName = (time, length = step()) => `${length === 7 * DAY ? "Week of " : ""}${when(time, length)}`;

// "hour", or "15 minutes".
export function period(length = step()) {
  if (length > 30 * DAY) return "month";
  const units = [[7 * DAY, "week"], [DAY, "day"], [HOUR, "hour"], [60e3, "minute"], [1000, "second"]];
  const [size, name] = units.find(([unit]) => length % unit === 0);
  return length === size ? name : `${length / size} ${name}s`;
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const FINE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
export const number = (value) => (value == null ? "–" : (Math.abs(value) >= 10 ? WHOLE : SHORT).format(value));
export const fine = (value) => (value == null ? "–" : (Math.abs(value) >= 100 ? WHOLE : FINE).format(value));
export const percent = (share, write = number) => (share == null ? "–" : `${write(100 * share)}%`);
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const regionName = (code) => site.names.get(code) ?? code;
export const ailmentName = (name) => (Object.hasOwn(site.status.ailments, name) ? site.status.ailments[name] : name);

export function signalName(signal) {
  const [parent, ailment] = signal.split(":");
  return ailment ? `${parent}: ${ailmentName(ailment)}` : signal;
}

export function places(codes) {
  if (codes.includes("all")) return codes.length > 1 ? `${places(codes.filter((code) => code !== "all"))}, and overall` : "All regions";
  const named = codes.slice(0, 2).map(regionName).join(", ");
  return codes.length > 2 ? `${named} and ${codes.length - 2} more` : named;
}

// What an intensity means under an exposure, and how to write one.
export function measure(exposure) {
  const { unit } = site.status;
  return exposure === "population"
    ? { name: `${capital(unit)} per million people`, write: (value) => fine(value && value * 1e6) }
    : { name: `Share of ${unit === "counts" ? "the total" : unit}`, write: (value) => percent(value, fine) };
}
