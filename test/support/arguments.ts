/** The components' arguments, as an editor sees them. */
import ts from "typescript";

export interface Argument {
  /** As in `QueueArgs.spec.name`. */
  path: string;
  comment: string;
}

/** Those that `entry` exports. The fields of Kubernetes' own types are left out. */
export function argumentsOf(entry: string): Argument[] {
  const options = { strict: true, module: ts.ModuleKind.NodeNext, noEmit: true };
  const program = ts.createProgram([entry], options);
  const checker = program.getTypeChecker();
  const found: Argument[] = [];

  function walk(type: ts.Type, path: string): void {
    if (type.isUnion()) return type.types.forEach((each) => walk(each, path));
    if (checker.isArrayType(type)) return walk(checker.getTypeArguments(type as ts.TypeReference)[0]!, path);
    if (!(type.flags & ts.TypeFlags.StructuredType) || type.getProperty("then") || type.getProperty("apply")) return;
    for (const field of type.getProperties()) {
      const [source, at] = [field.declarations?.[0]?.getSourceFile(), `${path}.${field.name}`];
      if (!source || /node_modules\/(?!holdfast\/)/.test(source.fileName)) continue;
      const inner = checker.getNonNullableType(checker.getTypeOfSymbol(field));
      if (found.some((each) => each.path === at)) continue;
      const comment = ts.displayPartsToString(field.getDocumentationComment(checker)).replaceAll("\n", " ");
      found.push({ path: at, comment });
      walk(inner, at);
    }
  }
  const module = checker.getSymbolAtLocation(program.getSourceFile(entry)!)!;
  for (const each of checker.getExportsOfModule(module))
    if (/(?<!Manifest)Args$/.test(each.name)) walk(checker.getDeclaredTypeOfSymbol(each), each.name);
  return found;
}
