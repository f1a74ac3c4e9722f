/** What an image's tag says about its broker, and which upgrades RabbitMQ supports. */
import { tagOf } from "../../kubernetes/workloads/images.ts";

/** For a new cluster that names no image. A running cluster keeps the image it has. */
export const DEFAULT_IMAGE = "rabbitmq:4.3.4-management";

export interface Version {
  major: number;
  minor: number;
  /** Absent for a floating tag such as `4.1`. */
  patch?: number;
}

export interface UpgradeProblem {
  reason: "downgrade" | "skipped";
  /** The series or version to go through next. */
  via?: string;
}

export function versionOf(image: string): Version | undefined {
  return parseVersion(tagOf(image) ?? "");
}

export function parseVersion(text: string): Version | undefined {
  // Other first numbers, as in `1.2.0` or `2026.03.1`, count someone's own builds and not RabbitMQ's releases.
  const [, major, minor, patch] = /^v?([3-9])\.(\d+)(?:\.(\d+))?(?!\w)/.exec(text) ?? [];
  if (major === undefined) return undefined;
  return { major: Number(major), minor: Number(minor), ...(patch !== undefined && { patch: Number(patch) }) };
}

export function formatVersion({ major, minor, patch }: Version): string {
  return patch === undefined ? `${major}.${minor}` : `${major}.${minor}.${patch}`;
}

/** Whether `version` is certainly older. A floating tag is neither older nor newer than a patch of its series. */
export function isBefore(version: Version, other: Version): boolean {
  const patches = version.patch === undefined || other.patch === undefined ? 0 : version.patch - other.patch;
  return (version.major - other.major || version.minor - other.minor || patches) < 0;
}

/** The furthest that one rolling upgrade can go. */
function furthestFrom(from: Version): Version {
  const { major, minor } = from;
  const neededFor312 = { major: 3, minor: 11, patch: 18 };
  if (major === 3 && minor === 11 && isBefore(from, neededFor312)) return neededFor312;
  if (!isBefore(from, { major: 3, minor: 13 }) && isBefore(from, { major: 4, minor: 2 })) return { major: 4, minor: 2 };
  // Also for series newer than these rules, as the cautious guess.
  return { major, minor: minor + 1 };
}

/** Why a running cluster cannot go straight from one version to the other, if it cannot. */
export function upgradeProblem(from: Version, to: Version): UpgradeProblem | undefined {
  if (isBefore(to, from)) return { reason: "downgrade" };
  const furthest = furthestFrom(from);
  if (!isBefore(furthest, { major: to.major, minor: to.minor })) return undefined;
  return { reason: "skipped", via: formatVersion(furthest) };
}
