/** AlloyDB's machines. Pure. */
import { type Finding, refusal, warning } from "../../core/findings.ts";

export interface Machine {
  cpuCount?: number;
  machineType?: string;
}

const SIZES = new Map([
  ["n2", [2, 4, 8, 16, 32, 64, 96, 128]],
  ["c4a", [1, 2, 4, 8, 16, 32, 48, 64, 72]],
  ["c4", [4, 8, 16, 24, 32, 48, 96, 144, 192, 288]],
  ["z3", [8, 14, 16, 22, 32, 44, 88]],
]);
const TYPE = /^(\w+)(-[a-z]+-)(\d+)(-[a-z]+)?$/;

export function cpusOf({ cpuCount, machineType = "" }: Machine): number | undefined {
  return Number(TYPE.exec(machineType)?.[3]) || cpuCount;
}

export function* checkMachine({ cpuCount, machineType }: Machine = {}): Generator<Finding> {
  const field = ["spec", "machineConfig", machineType ? "machineType" : "cpuCount"];
  const cpus = cpusOf({ cpuCount, machineType });
  const family = machineType ? (TYPE.exec(machineType)?.[1] ?? machineType) : "n2";
  const sizes = SIZES.get(family);
  if (cpuCount && cpus !== cpuCount)
    yield refusal(field, `It has ${cpus} CPUs, but cpuCount is ${cpuCount}.`, "Make the two agree, or give one.");
  else if (!sizes)
    yield warning(field, `holdfast does not know the family of ${machineType}.`, "Check the name; only Google can.");
  else if (cpus && !sizes.includes(cpus))
    yield refusal(field, `No ${family.toUpperCase()} machine has ${cpus} CPUs.`, `Use ${sizes.join(", ")}.`);
}

/** The provider sends both leaves once it knows both, so the one that the manifest leaves out follows the other. */
export function fitMachine(wanted: Machine, live: Machine = {}): Machine {
  const cpus = cpusOf(wanted);
  if (!cpus) return { ...live, ...wanted };
  return {
    cpuCount: wanted.cpuCount ?? (live.cpuCount && cpus),
    machineType:
      wanted.machineType ??
      live.machineType?.replace(
        TYPE,
        (_all, family: string, shape: string, _cpus, disk = "") => `${family}${shape}${cpus}${disk}`,
      ),
  };
}
