import type { Socket } from "node:net";

const PREFACE_BYTES = 24;
const FRAME_HEADER_BYTES = 9;
const FRAME = { headers: 1, resetStream: 3, settings: 4, goAway: 7 };
const ERROR = { none: 0, internal: 2 };
const FIRST_STREAM = 1;

/**
 * The engine tests a language host by calling a method with an empty name, and takes any error but Unavailable for a
 * sign of life. Node's HTTP/2 drops a connection that carries an empty path, so the engine would retry for 10 s, twice
 * in every run. This fails that one call by hand, and sends the engine to a new connection for the rest.
 */
export function answerProbe(socket: Socket): void {
  let received = Buffer.alloc(0);
  socket.on("error", () => {}).write(frame(FRAME.settings, 0));
  socket.on("data", function awaitCall(chunk: Buffer) {
    received = Buffer.concat([received, chunk]);
    if (!holdsCall(received)) return;
    socket.off("data", awaitCall);
    socket.write(frame(FRAME.goAway, 0, FIRST_STREAM, ERROR.none));
    socket.write(frame(FRAME.resetStream, FIRST_STREAM, ERROR.internal));
  });
}

function holdsCall(bytes: Buffer): boolean {
  for (let at = PREFACE_BYTES; at + FRAME_HEADER_BYTES <= bytes.length;) {
    if (bytes[at + 3] === FRAME.headers) return true;
    at += FRAME_HEADER_BYTES + bytes.readUIntBE(at, 3);
  }
  return false;
}

function frame(type: number, stream: number, ...words: number[]): Buffer {
  const bytes = Buffer.alloc(FRAME_HEADER_BYTES + 4 * words.length);
  bytes.writeUIntBE(4 * words.length, 0, 3);
  bytes.writeUInt8(type, 3);
  bytes.writeUInt32BE(stream, 5);
  words.forEach((word, index) => bytes.writeUInt32BE(word, FRAME_HEADER_BYTES + 4 * index));
  return bytes;
}
