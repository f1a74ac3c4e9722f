/** Any custom resource that its own controller turns into a backup. */
import { z } from "zod";
import { HoldfastError, refusal } from "../../../../core/findings.ts";
import { labelOf, refOf } from "../../../../core/objects.ts";
import { builtInKind } from "../../../../kubernetes/schema/kinds.ts";
import { annotationsSchema, explained, labelsSchema, strictObject } from "../../../../kubernetes/schema/schema.ts";
import { readField } from "../../field-path.ts";
import type { DriverConfig, Template } from "../../runner-config.ts";
import type { Source } from "../../schedule.ts";
import { fromTemplate } from "../objects.ts";
import { requireNew, takeOptions } from "../restoring.ts";
import { isElCarroBackup } from "./driver.ts";
import { checkBackupSpec, elCarroBackupSchema } from "./el-carro.ts";

function isPath(path: string): boolean {
  try {
    readField({}, path);
    return true;
  } catch {
    return false;
  }
}

export const fieldPathSchema = z
  .string()
  .refine(isPath, explained("This is not a JSONPath.", 'Write it as "{.status.phase}".'));

export const templateSchema = z
  .looseObject({
    /** Required. */
    apiVersion: z.string().regex(/^([\w.-]+\/)?[\w.-]+$/),
    /** Required. */
    kind: z.string().regex(/^[A-Z]\w*$/),
    /** Each run gives the name, and the schedule the namespace. Default: none. */
    metadata: strictObject({
      /** Default: none. */
      labels: labelsSchema.optional(),
      /** Default: none. */
      annotations: annotationsSchema.optional(),
    }).optional(),
  })
  .transform((template, context): Template => {
    if (!isElCarroBackup(template)) return template;
    const { data: spec, error } = elCarroBackupSchema.safeParse(template.spec, { reportInput: true, error: () => "" });
    for (const issue of error?.issues ?? [])
      context.issues.push({ input: undefined, ...issue, path: ["spec", ...issue.path] } as z.core.$ZodRawIssue);
    return { ...template, spec };
  });

export const resourceSchema = strictObject({
  /** The object that each run creates. Required. */
  template: templateSchema,
  /** The field that says how it ended, and the values that mean each ending. Required. */
  finished: strictObject({
    /** As in `{.status.phase}`. Required. */
    fieldPath: fieldPathSchema,
    /** Required. */
    succeeded: z.array(z.string().min(1)).min(1),
    /** Default: none, so only the time limit fails a run. */
    failed: z.array(z.string().min(1)).default([]),
  }),
  /** What `holdfast backup restore` creates. `$(BACKUP_NAME)` in any value stands for the backup. Default: no restore. */
  restoreTemplate: templateSchema.optional(),
});

/** `specField` is where the manifest has the template's spec. */
export function resourceSource(
  driver: DriverConfig & { type: "resource" },
  { restoreTemplate, specField = ["template", "spec"] }: { restoreTemplate?: Template; specField?: string[] } = {},
): Source {
  const { template } = driver;
  const findings = isElCarroBackup(template) ? checkBackupSpec(template.spec, specField) : [];
  if (builtInKind(template)?.namespaced === false) {
    findings.push(
      refusal(
        ["template", "kind"],
        `A ${template.kind} is in no namespace, and a schedule's rights end at its own.`,
        "Use a namespaced kind.",
      ),
    );
  }
  return {
    what: `makes a ${template.kind} (${template.apiVersion}), whose controller must be running`,
    driver,
    identity: template.kind,
    findings,
    wire: () => ({}),
    async planRestore(request) {
      const { backup, into = backup.name, schedule, cluster } = request;
      if (!restoreTemplate) {
        const how = isElCarroBackup(template)
          ? "El Carro restores in place, over the database, when you set the Instance's spec.restore."
          : "Give the schedule a restoreTemplate, or use its controller's own way.";
        throw new HoldfastError(`holdfast cannot restore a ${template.kind}. ${how}`);
      }
      takeOptions(request, "into");
      const filled = JSON.parse(JSON.stringify(restoreTemplate).replaceAll("$(BACKUP_NAME)", backup.name)) as Template;
      const object = await requireNew(
        fromTemplate(filled, schedule.config.namespace, { name: into, labels: {} }),
        request,
      );
      const label = labelOf(refOf(object));
      return {
        plan: [
          `Creates ${label} from the restoreTemplate.`,
          "What its controller then does is beyond holdfast's guards.",
        ],
        async run({ did }) {
          await cluster.create(object);
          did(`created ${label}`);
          return `Its controller does the rest; watch ${label}.`;
        },
      };
    },
  };
}
