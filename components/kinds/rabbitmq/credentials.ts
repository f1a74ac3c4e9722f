/** Generated credentials, in the shapes that the operator gives them. */
import { randomBytes } from "node:crypto";

const randomText = (length: number) => randomBytes(length).toString("base64url").slice(0, length);

export function newCookie(): string {
  return randomText(32);
}

export const GENERATED_USER = "default_user_";

export function newUsername(): string {
  return `${GENERATED_USER}${randomText(19)}`;
}

export function newPassword(): string {
  return randomText(32);
}
