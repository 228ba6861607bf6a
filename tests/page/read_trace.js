// Opens a chrome export with DevTools' trace engine and prints, as JSON, what the engine made of it.
import fs from "node:fs";

// The engine is written for browsers, and needs this class to exist as it loads.
Object.assign(globalThis, { DOMRect: class {} });
const { TraceModel } = await import("@paulirish/trace_engine");

const model = TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(fs.readFileSync(process.argv[2], "utf8")).traceEvents);
const trace = model.parsedTrace();
if (trace === null) throw new Error("the engine found no trace");
const { Meta, Renderer } = trace.data;

/** @type {object[]} */
const entries = [];

/**
 * Lists a node of the engine's tree and all below it.
 * @param {import("@paulirish/trace_engine").Helpers.TreeHelpers.TraceEntryNode} node
 * @param {string | null} thread
 * @param {string[]} outerSpans
 */
function list(node, thread, outerSpans) {
  const { cat, name, pid, dur = 0, args } = node.entry;
  const path = cat === "process" ? [] : [...outerSpans, name];
  const command = Meta.processNames.get(pid)?.args.name;
  entries.push({
    category: cat,
    path: path.join("/") || name,
    pid,
    command,
    thread,
    microseconds: dur,
    args,
  });
  for (const child of node.children) list(child, thread, path);
}

for (const { threads } of Renderer.processes.values()) {
  for (const thread of threads.values()) {
    for (const root of thread.tree?.roots ?? []) list(root, thread.name, []);
  }
}
console.log(JSON.stringify(entries));
