// Turns each TCP connection of a Node process into a CONNECT tunnel, by name, through baseprobe's proxy.
"use strict";

const dns = require("dns");
const fs = require("fs");
const net = require("net");
const { errno } = require("os").constants;

const PROXY_PORT = Number(process.env.BASEPROBE_PROXY_PORT);
const REAL_NAMES = Boolean(process.env.BASEPROBE_REAL_NAMES);
const LOOPBACK = new Set(["localhost", "127.0.0.1", "::1", "0.0.0.0", "::"]);
const ownPorts = new Set([PROXY_PORT]);
const standIns = new Map();
const names = new Map();
const later = setTimeout; // A test runner may fake the global.

// The reply is read from the descriptor before Node hears of the connection, so net and tls need no more changes.
function greet(handle, host, port, done) {
  const authority = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const byte = Buffer.alloc(1);
  let reply = "";
  let greeted = false;
  (function poll(wait) {
    try {
      if (!greeted) {
        fs.writeSync(handle.fd, `CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\nBaseprobe-Guard: 1\r\n\r\n`);
        greeted = true;
      }
      while (!reply.endsWith("\r\n\r\n") && fs.readSync(handle.fd, byte, 0, 1, null)) reply += byte;
    } catch (error) {
      if (error.code === "EAGAIN") return later(poll, wait, Math.min(wait * 1.3, 20));
    }
    done(/^HTTP\/1\.\d 200/.test(reply) ? 0 : -errno.ECONNREFUSED);
  })(1);
}

function divert(handle, nameOf) {
  const connect = handle.connect;
  handle.connect = handle.connect6 = (request, address, port) => {
    const complete = request.oncomplete;
    request.address = nameOf(address);
    request.oncomplete = (status, ...rest) => {
      const done = (result) => complete.call(request, result, ...rest);
      return status ? done(status) : greet(handle, request.address, port, done);
    };
    return connect.call(handle, request, "127.0.0.1", PROXY_PORT);
  };
}

function answer(address, options, callback) {
  process.nextTick(callback, null, ...(options?.all ? [[{ address, family: 4 }]] : [address, 4]));
}

function guardConnections() {
  const { connect } = net.Socket.prototype;
  net.Socket.prototype.connect = function (...args) {
    // net.connect() passes its arguments as one array.
    const [first, ...rest] = Array.isArray(args[0]) ? args[0] : args;
    const given = typeof first === "object" ? first : { port: first, host: rest.find((x) => typeof x === "string") };
    const host = given?.host || "localhost";
    const port = Number(given?.port);
    if (!port || given.path || (LOOPBACK.has(host) && ownPorts.has(port))) return connect.apply(this, args);
    const pinned = REAL_NAMES && given.lookup && given.lookup !== dns.lookup;
    const lookup = pinned ? given.lookup : (_, options, callback) => answer("127.0.0.1", options, callback);
    const listener = rest.filter((x) => typeof x === "function");
    connect.call(this, { ...given, lookup, autoSelectFamily: false }, ...listener);
    divert(this._handle, (address) => (pinned ? address : (names.get(host) ?? host)));
    return this;
  };

  const { listen } = net.Server.prototype;
  net.Server.prototype.listen = function (...args) {
    this.prependOnceListener("listening", () => ownPorts.add(this.address()?.port));
    return listen.apply(this, args);
  };
}

function guardLookups() {
  const isLocal = (name) => !name || net.isIP(name) || name === "localhost";
  const standIn = (name) => {
    if (!standIns.has(name)) {
      const number = standIns.size + 1;
      standIns.set(name, `198.18.${(number >> 8) & 255}.${number & 255}`);
      names.set(standIns.get(name), name);
    }
    return standIns.get(name);
  };
  const { lookup } = dns;
  dns.lookup = (name, ...rest) => (isLocal(name) ? lookup(name, ...rest) : answer(standIn(name), rest[0], rest.at(-1)));
  for (const key of Object.getOwnPropertySymbols(lookup)) dns.lookup[key] = lookup[key]; // For util.promisify.
  const promised = dns.promises.lookup;
  dns.promises.lookup = async (name, options) => promised(isLocal(name) ? name : standIn(name), options);
}

if (PROXY_PORT) {
  guardConnections();
  if (!REAL_NAMES) guardLookups();
}
