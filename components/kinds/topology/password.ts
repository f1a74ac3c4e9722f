/** RabbitMQ's password hashes: base64 of a 4-byte salt followed by the digest of salt and password. */
import { createHash, randomBytes } from "node:crypto";
import type { Login } from "./description.ts";

const SALT_BYTES = 4;
const ALGORITHM_PREFIX = "rabbit_password_hashing_";
/** The operator's choice, and so what an imported `passwordHash` must be. */
const ALGORITHM = `${ALGORITHM_PREFIX}sha512`;

export interface StoredPassword {
  password_hash: string;
  hashing_algorithm: string;
}

function hash(algorithm: string, salt: Buffer, password: string): string {
  const digest = createHash(algorithm.slice(ALGORITHM_PREFIX.length)).update(salt).update(password).digest();
  return Buffer.concat([salt, digest]).toString("base64");
}

export function storedPasswordOf({ password = "", passwordHash }: Login): StoredPassword {
  return {
    password_hash: passwordHash ?? hash(ALGORITHM, randomBytes(SALT_BYTES), password),
    hashing_algorithm: ALGORITHM,
  };
}

export function accepts(
  { password_hash: stored, hashing_algorithm: algorithm }: StoredPassword,
  login: Login,
): boolean {
  const { password = "", passwordHash } = login;
  if (passwordHash !== undefined) return stored === passwordHash && (stored === "" || algorithm === ALGORITHM);
  if (!["sha256", "sha512", "md5"].some((known) => algorithm === ALGORITHM_PREFIX + known)) return false;
  return stored === hash(algorithm, Buffer.from(stored, "base64").subarray(0, SALT_BYTES), password);
}

export function isUsableHash(text: string): boolean {
  const bytes = Buffer.from(text, "base64");
  return text === "" || (bytes.length === SALT_BYTES + 64 && bytes.toString("base64") === text);
}
