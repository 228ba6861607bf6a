// Opens a heapsnapshot export with DevTools' own parser and prints, as JSON, what that made of it.
import fs from "node:fs";

import { parse } from "heap-snapshot-toolkit";

const snapshot = await parse(fs.createReadStream(process.argv[2], "utf8"));

/** @type {Record<string, {count: number, self_bytes: number, retained_bytes: number}>} */
const classes = {};
for (let ordinal = 1; ordinal < snapshot.nodeCount; ordinal++) {
  const node = snapshot.createNode(ordinal * snapshot.nodeFieldCount);
  const sum = (classes[node.className()] ??= { count: 0, self_bytes: 0, retained_bytes: 0 });
  sum.count++;
  sum.self_bytes += node.selfSize();
  sum.retained_bytes = Math.max(sum.retained_bytes, node.retainedSize());
}
console.log(JSON.stringify({ total_bytes: snapshot.totalSize, classes }));
