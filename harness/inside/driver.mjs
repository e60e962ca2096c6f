// Calls a Node probe. It takes the orders `load` and `call`, as driver.py does. Node can't fork.
import { readSync, writeSync } from "node:fs";

const channel = Number(process.argv.pop());
const MAX_DEPTH = 40;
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
  let data = Buffer.from(JSON.stringify(fields) + "\n");
  while (data.length) data = data.subarray(writeSync(channel, data));
}

const describe = (error) => String(error instanceof Error ? `${error.name}: ${error.message}` : error).slice(0, 4000);

// Own fields, and the getters of an object's class, by which many results show their content.
function publicFields(value, within = []) {
  if (["function", "symbol"].includes(typeof value)) return `<${typeof value}>`;
  if (typeof value === "bigint" || value instanceof URL) return String(value);
  if (value === null || typeof value !== "object" || value instanceof Date) return value;
  if (within.includes(value) || within.length > MAX_DEPTH) return "<object>";
  const plain = (item) => publicFields(item, [...within, value]);
  if (value instanceof Map || value instanceof Headers) return plain(Object.fromEntries(value));
  if (value[Symbol.iterator]) return Array.from(value, plain);
  const getters = Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(value) ?? {}));
  const names = [...Object.keys(value), ...getters.filter(([, member]) => member.get).map(([name]) => name)];
  const fields = {};
  for (const name of names.filter((name) => !name.startsWith("_"))) {
    try {
      const field = value[name];
      if (field instanceof Promise) field.catch(() => {});
      else fields[name] = plain(field);
    } catch {}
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
