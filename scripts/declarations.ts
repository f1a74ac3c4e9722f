/** Writes `types/`. The compiler drops the comments of a zod schema's fields, so each `spec` is spelt out with them. */
import ts from "typescript";

const SPEC = /^export type (\w+SpecInput) = .*;$/gm;

export function writeDeclarations(configFile: string): void {
  const fail = ({ messageText }: ts.Diagnostic) => {
    throw new Error(ts.flattenDiagnosticMessageText(messageText, "\n"));
  };
  const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: fail };
  const { fileNames, options } = ts.getParsedCommandLineOfConfigFile(configFile, undefined, host)!;
  const program = ts.createProgram(fileNames, options);
  const checker = program.getTypeChecker();
  const isOwn = (field: ts.Symbol) =>
    !/\/node_modules\//.test(field.declarations?.[0]?.getSourceFile().fileName ?? "/node_modules/");

  function print(type: ts.Type): string {
    if (type.isUnion() && !type.aliasSymbol) return type.types.map(print).join(" | ");
    if (checker.isArrayType(type)) return `(${print(checker.getTypeArguments(type as ts.TypeReference)[0]!)})[]`;
    if (type.isUnion() || !type.getProperties().some(isOwn)) {
      return checker
        .typeToString(type, undefined, ts.TypeFormatFlags.NoTruncation)
        .replaceAll(/\b(V1\w+|IntOrString)/g, 'import("@kubernetes/client-node").$1')
        .replaceAll(/\bJSONType\b/g, 'import("zod").core.util.JSONType');
    }
    const fields = type.getProperties().map((field) => {
      const comment = ts.displayPartsToString(field.getDocumentationComment(checker));
      const mark = field.flags & ts.SymbolFlags.Optional ? "?" : "";
      return `/** ${comment} */\n${JSON.stringify(field.name)}${mark}: ${print(checker.getTypeOfSymbol(field))};\n`;
    });
    return `{\n${fields.join("")}${type.getStringIndexType() ? "[field: string]: unknown;\n" : ""}}`;
  }

  const { diagnostics } = program.emit(undefined, (file, text, _mark, _onError, sources) => {
    const exported = () => checker.getExportsOfModule(checker.getSymbolAtLocation(sources![0]!)!);
    const spelt = (_line: string, name: string) =>
      `export type ${name} = ${print(checker.getDeclaredTypeOfSymbol(exported().find((each) => each.name === name)!))};`;
    ts.sys.writeFile(file, text.replaceAll(SPEC, spelt));
  });
  diagnostics.forEach(fail);
}
