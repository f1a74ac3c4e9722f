/** Checks of a syntax tree that must pass before it is turned into values. Their cost follows the text, not its expansion. */
import { isEqual } from "es-toolkit/predicate";
import { type Alias, isAlias, isMap, isScalar, isSeq, type ParsedNode, type YAMLMap } from "yaml";
import { type FieldPath, refusal } from "../../core/findings.ts";
import { formatCount, LIMITS, MAX_FILE_BYTES } from "../limits.ts";
import { type Fault, LimitError, tooDeep } from "./syntax.ts";

/** What the aliases of a file have added so far. */
export interface AliasUse {
  values: number;
  characters: number;
}

/** A node as it will be once its aliases are expanded. */
interface Extent {
  values: number;
  characters: number;
  depth: number;
  /** Present for a map, and for a list of nothing but maps: what a merge key would take from it. */
  keys?: Set<string>;
}

export function isMergeKey(key: unknown): boolean {
  return isScalar(key) && typeof key.value === "symbol";
}

/**
 * Returns what is wrong with a document, or throws a LimitError. It also puts each alias's target in the alias's place,
 * since the library would search the whole document for every one.
 */
export function inspect(root: ParsedNode, use: AliasUse): Fault[] {
  const faults: Fault[] = [];
  const targets = new Map<Alias, ParsedNode>();
  const anchors = new Map<string, ParsedNode>();
  const extents = new Map<ParsedNode, Extent>();
  const leaf = (characters = 0): Extent => ({ values: 1, characters, depth: 0 });

  const resolved = (node: ParsedNode) => (isAlias(node) && targets.get(node)) || node;

  function fault(node: ParsedNode, field: FieldPath, message: string, fix: string): void {
    if (faults.length < LIMITS.problemsPerManifest)
      faults.push({ ...refusal(field, message, fix), offset: node.range[0] });
  }

  function measure(node: ParsedNode | null, path: FieldPath): Extent {
    if (!node) return leaf();
    if (isAlias(node)) return measureAlias(node, path);
    if (node.anchor) anchors.set(node.anchor, node);
    let extent: Extent;
    if (isMap(node)) {
      extent = measureMap(node, path);
    } else if (isSeq(node)) {
      const items = node.items.map((item, index) => measure(item, [...path, index]));
      node.items = node.items.map(resolved);
      extent = sum(items);
      if (path.at(-1) === "<<" && items.every(({ keys }) => keys)) {
        extent.keys = new Set(items.flatMap(({ keys = [] }) => [...keys]));
      }
    } else {
      if (typeof node.value === "number" && !Number.isFinite(node.value)) {
        fault(node, path, "JSON has no infinity or NaN.", "Write a finite number, or put the value in quotes.");
      }
      extent = leaf(node.source.length);
    }
    if (path.length + extent.depth > LIMITS.nesting) throw tooDeep(node.range[0]);
    if (node.anchor) extents.set(node, extent);
    return extent;
  }

  function measureAlias(alias: Alias.Parsed, path: FieldPath): Extent {
    const target = anchors.get(alias.source);
    const extent = target && extents.get(target);
    if (!target) {
      const message = 'A value that starts with "*" is an alias, and no anchor above has its name.';
      fault(alias, path, message, "Define the anchor first, or put the value in quotes.");
    } else if (!extent) {
      fault(alias, path, "This alias is inside the value that it refers to.", "Remove the loop.");
    } else {
      targets.set(alias, target);
      spend(use, extent, alias.range[0]);
    }
    return extent ?? { ...leaf(), keys: new Set() };
  }

  function measureMap(map: YAMLMap.Parsed, path: FieldPath): Extent {
    const written = new Map<string, ParsedNode | null>();
    const keys = new Set<string>();
    const children = map.items.map((pair) => {
      const { key, value } = pair;
      measure(key, path);
      const scalar = (pair.key = resolved(key));
      if (!isScalar(scalar) || scalar.value === null) {
        const fix = 'Write a plain key. If this is a template such as "{{ name }}", render it first.';
        fault(key ?? map, path, "A key is empty, or is a list or a map.", fix);
        return leaf();
      }
      const name = isMergeKey(scalar) ? "<<" : String(scalar.value);
      const child = measure(value, [...path, name]);
      pair.value = value && resolved(value);
      if (!isMergeKey(scalar)) {
        if (written.has(name) && !isEqual(written.get(name)?.toJSON(), pair.value?.toJSON())) {
          const fix = 'Remove one of the two. If a new manifest starts here, put a line of "---" before it.';
          fault(key, [...path, name], "This key appears twice, with different values.", fix);
        }
        written.set(name, pair.value);
        keys.add(name);
      } else if (!child.keys) {
        fault(key, path, 'The value of "<<" must be a map or a list of maps.', "Use an alias of a map.");
      } else if (!child.keys.isDisjointFrom(keys)) {
        const message = 'This "<<" brings a key that is set above it. kubectl lets it win, and YAML does not.';
        fault(key, path, message, 'Put a single "<<" first in its map.');
      } else {
        for (const merged of child.keys) keys.add(merged);
      }
      return { ...child, characters: child.characters + name.length };
    });
    return { ...sum(children), keys };
  }

  measure(root, []);
  return faults;
}

function sum(children: Extent[]): Extent {
  const total = { values: 1, characters: 0, depth: 1 };
  for (const { values, characters, depth } of children) {
    total.values += values;
    total.characters += characters;
    total.depth = Math.max(total.depth, depth + 1);
  }
  return total;
}

function spend(use: AliasUse, { values, characters }: Extent, offset: number): void {
  use.values += values;
  use.characters += characters;
  const passed =
    (use.values > LIMITS.aliasedValuesPerFile && `${formatCount(LIMITS.aliasedValuesPerFile)} values`) ||
    (use.characters > MAX_FILE_BYTES && `${LIMITS.fileMiB} MiB of text`);
  if (passed) {
    throw new LimitError(
      offset,
      `The aliases in this file pass the limit of ${passed}.`,
      "Use fewer, or split the file.",
    );
  }
}
