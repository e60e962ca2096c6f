// Calls a Node probe. It takes the orders `load` and `call`, as driver.py does. Node can't fork.
import { readSync, writeSync } from "node:fs";
import { inspect } from "node:util";
import { setFlagsFromString } from "node:v8";

// Optimising the HTTP parser's WebAssembly costs more than a cell's few requests take.
setFlagsFromString("--liftoff-only");

const channel = Number(process.argv.pop());
const MAX_DEPTH = 40;
let objectsLeft = 100_000;
let pending = Buffer.alloc(0);

function nextOrder() {
  while (!pending.includes("\n")) {
    const buffer = Buffer.alloc(65536);
    const size = readSync(channel, buffer);
    if (!size) process.exit(1);
    pending = Buffer.concat([pending, buffer.subarray(0, size)]);
  }
  const end = pending.indexOf("\n");
  const line = pending.subarray(0, end);
  pending = pending.subarray(end + 1);
  return JSON.parse(line);
}

function report(fields) {
  // Half of a surrogate pair would be written as an escape that is not valid JSON text.
  const wellFormed = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
  let data = Buffer.from(JSON.stringify(fields, wellFormed) + "\n");
  while (data.length) data = data.subarray(writeSync(channel, data));
}

function describe(error) {
  if (error instanceof Error) return `${error.name}: ${error.message}`.slice(0, 4000);
  return `it threw ${inspect(error)}`.slice(0, 4000);
}

// Many results show their content through the getters of their class.
function getters(value) {
  const kind = Object.getPrototypeOf(value);
  if (!kind) return [];
  const members = Object.entries(Object.getOwnPropertyDescriptors(kind));
  return [...members.filter(([, member]) => member.get).map(([name]) => name), ...getters(kind)];
}

function publicFields(value, within = []) {
  if (["function", "symbol"].includes(typeof value)) return `<${typeof value}>`;
  if (typeof value === "bigint" || value instanceof URL) return String(value);
  if (value === null || typeof value !== "object" || value instanceof Date) return value;
  if (within.includes(value) || within.length > MAX_DEPTH || objectsLeft-- <= 0) return "<object>";
  const plain = (item) => publicFields(item, [...within, value]);
  if (value instanceof Map || value instanceof Headers) return plain(Object.fromEntries(value));
  if (Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value)) return Array.from(value, plain);
  const fields = {};
  for (const name of new Set([...Object.keys(value), ...getters(value)])) {
    if (name.startsWith("_")) continue;
    try {
      const field = value[name];
      if (field instanceof Promise) field.catch(() => {});
      else fields[name] = plain(field);
    } catch {
      // A getter may refuse, as for an output that was not asked for.
    }
  }
  return fields;
}

async function call(probe, name, order) {
  try {
    if (typeof probe[name] !== "function") throw new Error(`probe.mjs exports no function ${name}`);
    // A function's own imports are part of "the import", for a lever that comes after it.
    for (const [, module] of probe[name].toString().matchAll(/\bimport\(\s*["']([^"']+)["']/g)) await import(module);
  } catch (error) {
    return { import_error: describe(error) };
  }
  Object.assign(process.env, order.late);
  try {
    if (order.code) await eval(`(async () => { ${order.code} })()`);
    const result = await probe[name](order.prompt, order.base_url ?? undefined);
    return order.keep_result ? { result: publicFields(result) } : {};
  } catch (error) {
    return { error: describe(error) };
  }
}

nextOrder();
const probe = await import("./probe.mjs").catch((error) => {
  report({ import_error: describe(error) });
  process.exit(1);
});
report({});
const order = nextOrder();
const [name] = order.functions;
report({ outcomes: { [name]: await call(probe, name, order) } });
