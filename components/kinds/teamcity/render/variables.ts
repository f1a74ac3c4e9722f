/** How a container's variables refer to, and hide, those before them. */
import type { V1EnvVar } from "@kubernetes/client-node";

/** `$$` is an escaped dollar sign, which starts no reference. */
const REFERENCE = /\$\$|\$\(([^)]+)\)/g;

export function refersTo({ value = "" }: V1EnvVar, name: string): boolean {
  return [...value.matchAll(REFERENCE)].some(([, target]) => target === name);
}

/**
 * The same environment with every name once, because server-side apply refuses a repeated one. The last of a name
 * wins, as in the kubelet. An earlier one that something refers to stays, under a numbered name.
 */
export function withoutRepeats(env: V1EnvVar[]): V1EnvVar[] {
  const list = env.map((variable) => ({ ...variable }));
  return list.flatMap((variable, index) => {
    const { name } = variable;
    const next = list.findIndex((other, at) => at > index && other.name === name);
    if (next < 0) return variable;
    const readers = list.slice(index + 1, next + 1).filter((other) => refersTo(other, name));
    if (readers.length === 0) return [];
    const alias = `${name}_HIDDEN_${list.slice(0, next).filter((other) => other.name === name).length}`;
    for (const reader of readers) {
      reader.value = reader.value?.replace(REFERENCE, (text, target) => (target === name ? `$(${alias})` : text));
    }
    return { ...variable, name: alias };
  });
}

/** The values that are written out, with references to each other filled in. Any other reference stays as it is. */
export function literalValuesOf(env: V1EnvVar[]): Map<string, string> {
  const values = new Map<string, string>();
  const fill = (text: string, target?: string) => (target === undefined ? "$" : (values.get(target) ?? text));
  for (const { name, value = "", valueFrom } of env) {
    if (valueFrom) values.delete(name);
    else values.set(name, value.replace(REFERENCE, fill));
  }
  return values;
}
