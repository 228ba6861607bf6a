// Finding the browsers.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** @param {string[]} names Of one program. The first, in capitals and up to any hyphen, names a variable with its path. */
export function programPath(...names) {
  const variable = names[0].split("-")[0].toUpperCase();
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[variable] ?? paths.find((candidate) => existsSync(candidate));
  if (!path) throw new Error(`${names[0]} is not on PATH: install it, or set ${variable} to its path`);
  return path;
}
