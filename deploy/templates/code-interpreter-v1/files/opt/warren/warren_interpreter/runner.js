// The other end of NodeContext in piped.py. Cells go through the inspector, since only its REPL
// mode allows both a top-level `await` and a second `const` of the same name.
"use strict";

const fs = require("node:fs");
const { Session } = require("node:inspector");
const { createRequire } = require("node:module");
const net = require("node:net");
const readline = require("node:readline");
const util = require("node:util");
const vm = require("node:vm");

const [language, cells, reports] = process.argv.slice(2);
const INTERRUPTED = { type: "error", name: "Interrupted", value: "", traceback: "" };
const JSON_BYTES_MAX = 1 << 20;
const VALUE = Symbol.for("warren.value");

const session = new Session();
session.connect();
let interrupt = () => {};

globalThis.require = createRequire(`${process.cwd()}/`);
globalThis.exports = {};

// A script cannot import, so TypeScript's compiler also turns JavaScript's imports into requires.
function compile(code) {
  if (language !== "typescript" && !/^\s*import\s|\bimport\(/m.test(code)) {
    return code;
  }
  const compilerOptions = { module: "commonjs", target: "es2022", esModuleInterop: true };
  const { outputText } = require("typescript").transpileModule(code, { compilerOptions });
  return outputText.replace(/^Object\.defineProperty\(exports, "__esModule".*$|^"use strict";$/gm, "");
}

function valueOf(remote) {
  const { objectId, value, unserializableValue } = remote;
  session.post("Runtime.evaluate", { expression: "globalThis" }, (_, global) =>
    session.post("Runtime.callFunctionOn", {
      objectId: global.result.objectId,
      functionDeclaration: "function (value) { this[Symbol.for('warren.value')] = value; }",
      arguments: [{ objectId, value, unserializableValue }],
    }),
  );
  return globalThis[VALUE];
}

function plainJson(value) {
  try {
    const isPlain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
    return isPlain && JSON.stringify(value).length <= JSON_BYTES_MAX ? value : undefined;
  } catch {
    return undefined;
  }
}

function errorEvent(thrown) {
  const isError = util.types.isNativeError(thrown);
  return {
    type: "error",
    name: isError ? String(thrown.name) : "Error",
    value: isError ? String(thrown.message) : util.inspect(thrown),
    traceback: isError ? String(thrown.stack) : "",
  };
}

function eventsOf({ result, exceptionDetails }) {
  if (exceptionDetails) {
    return [errorEvent(valueOf(exceptionDetails.exception))];
  }
  const value = valueOf(result);
  if (value === undefined) {
    return [];
  }
  return [{ type: "result", is_main_result: true, text: util.inspect(value), json: plainJson(value) }];
}

function evaluate(code) {
  return new Promise((resolve) => {
    interrupt = () => resolve([INTERRUPTED]);
    const parameters = { expression: compile(code), replMode: true, objectGroup: "cell" };
    const post = () =>
      session.post("Runtime.evaluate", parameters, (failure, answer) =>
        resolve(failure ? [INTERRUPTED] : eventsOf(answer)),
      );
    // Only this can break into a loop that never yields.
    vm.runInNewContext("post()", { post }, { breakOnSigint: true });
  }).catch((thrown) => [
    thrown.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED" ? INTERRUPTED : errorEvent(thrown),
  ]);
}

async function run({ code, cellEnv, changedEnv }) {
  Object.assign(process.env, changedEnv);
  const shadowed = Object.keys(cellEnv).map((name) => [name, process.env[name]]);
  Object.assign(process.env, cellEnv);
  const events = await evaluate(code);
  for (const [name, value] of shadowed) {
    if (value === undefined) {
      delete process.env[name];
    } else {
      process.env[name] = value;
    }
  }
  session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  return events;
}

// An interrupt can strike inside one of Node's own writers, and leave it stuck. These hold no state.
for (const stream of [process.stdout, process.stderr]) {
  stream._handle.setBlocking(true);
  stream.write = (data, ...rest) => {
    fs.writeFileSync(stream.fd, data);
    rest.filter((each) => typeof each === "function").forEach((done) => done());
    return true;
  };
}

process.on("SIGINT", () => interrupt());
process.on("uncaughtException", (thrown) => console.error(thrown));

const input = new net.Socket({ fd: Number(cells), writable: false });
readline.createInterface({ input }).on("line", async (path) => {
  const events = await run(JSON.parse(fs.readFileSync(path, "utf8")));
  fs.writeFileSync(Number(reports), `${JSON.stringify(events)}\n`);
});
