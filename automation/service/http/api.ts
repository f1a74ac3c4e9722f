/** The routes under /api. Their OpenAPI description is made from the same schemas. */
import { createRoute, type OpenAPIHono } from "@hono/zod-openapi";
import { HTTPException } from "hono/http-exception";
import { streamSSE } from "hono/streaming";
import { z } from "zod";
import { detailSchema, eventSchema, heldSchema, summarySchema } from "../../plan/detail.ts";
import type { Service } from "../service.ts";
import type { Records, View } from "../status/view.ts";
import type { Env } from "./access.ts";

const KEEP_ALIVE_MS = 20_000;
const ENVIRONMENT = "/api/environments/{name}";

const json = <Schema extends z.ZodType>(description: string, schema: Schema) => ({
  description,
  content: { "application/json": { schema } },
});
const failure = (description: string) => json(description, z.object({ error: z.string() }));
const params = z.object({ name: z.string() });
const common = { 401: failure("No known token") };
const named = { ...common, 404: failure("No such environment") };
const ordered = {
  ...named,
  202: json("It is stored, and will be acted on", z.object({ accepted: z.literal(true), at: z.iso.datetime() })),
  403: failure("The token may only read, or the request came from another origin"),
};

export function addApi(app: OpenAPIHono<Env>, service: Service): void {
  function viewOf(name: string): View {
    const view = service.viewOf(name);
    if (!view)
      throw new HTTPException(404, {
        message: `No environment "${name}" is served here. There are: ${service.environments.join(", ")}.`,
      });
    return view;
  }
  async function request(name: string, given: Omit<Records, "view">) {
    viewOf(name);
    await service.request(name, given);
    return { accepted: true as const, at: (given.approval ?? given.pause ?? given.reconcile)!.at };
  }
  const signed = ({ name }: Env["Variables"]["token"]) => ({ by: name, at: new Date().toISOString() });
  const summaries = () => service.environments.map((name) => summarySchema.parse(viewOf(name)));

  const overview = z.object({
    project: z.string(),
    you: z.object({ name: z.string(), role: z.enum(["read", "approve"]) }),
    environments: z.array(summarySchema),
  });
  app.openapi(
    createRoute({
      method: "get",
      path: "/api/environments",
      summary: "Every environment at a glance",
      responses: { ...common, 200: json("By name", overview) },
    }),
    (c) => c.json(overview.parse({ project: service.project, you: c.var.token, environments: summaries() }), 200),
  );
  app.openapi(
    createRoute({
      method: "get",
      path: ENVIRONMENT,
      summary: "Manifests, drift and the held plan",
      request: { params },
      responses: { ...named, 200: json("Its status", detailSchema) },
    }),
    (c) => c.json(detailSchema.parse(viewOf(c.req.valid("param").name)), 200),
  );
  app.openapi(
    createRoute({
      method: "get",
      path: `${ENVIRONMENT}/plan`,
      summary: "The plan that is held",
      request: { params },
      responses: { ...named, 200: json("Null if none is", heldSchema.nullable()) },
    }),
    (c) => c.json(heldSchema.nullable().parse(viewOf(c.req.valid("param").name).held ?? null), 200),
  );
  app.openapi(
    createRoute({
      method: "get",
      path: `${ENVIRONMENT}/history`,
      summary: "Passes, repairs, approvals and pauses",
      request: { params },
      responses: { ...named, 200: json("Newest first", z.array(eventSchema)) },
    }),
    (c) => c.json(viewOf(c.req.valid("param").name).history, 200),
  );
  app.openapi(
    createRoute({
      method: "post",
      path: `${ENVIRONMENT}/plans/{plan}/approve`,
      summary: "Apply the held plan, if it still is this one. The environment's `approval` tells what comes of it",
      request: { params: params.extend({ plan: z.string() }) },
      responses: {
        ...ordered,
        409: failure("That plan is not the one that is held, or the environment is paused or invalid"),
      },
    }),
    async (c) => {
      const { name, plan } = c.req.valid("param");
      const { held, paused, history } = viewOf(name);
      if (held?.id !== plan)
        return c.json(
          { error: `${name} does not hold plan ${plan}. It holds ${held ? `plan ${held.id}` : "none"}.` },
          409,
        );
      if (!held.approvable)
        return c.json({ error: `The policy of ${name} is \`report\`, so nothing can be approved.` }, 409);
      if (paused) return c.json({ error: `${name} is paused, so nothing was approved. Resume it first.` }, 409);
      if (history.find(({ type }) => type === "pass")?.result === "invalid")
        return c.json({ error: `The files of ${name} have errors, so nothing was approved. Fix them first.` }, 409);
      return c.json(await request(name, { approval: { ...signed(c.var.token), plan } }), 202);
    },
  );
  app.openapi(
    createRoute({
      method: "post",
      path: `${ENVIRONMENT}/reconcile`,
      summary: "Check everything now",
      request: { params },
      responses: ordered,
    }),
    async (c) => c.json(await request(c.req.valid("param").name, { reconcile: signed(c.var.token) }), 202),
  );
  app.openapi(
    createRoute({
      method: "post",
      path: `${ENVIRONMENT}/pause`,
      summary: "Start no pass and repair nothing. A running pass is finished",
      request: { params, query: z.object({ reason: z.string().max(200).optional() }) },
      responses: ordered,
    }),
    async (c) => {
      const pause = { ...signed(c.var.token), paused: true, reason: c.req.valid("query").reason || undefined };
      return c.json(await request(c.req.valid("param").name, { pause }), 202);
    },
  );
  app.openapi(
    createRoute({
      method: "post",
      path: `${ENVIRONMENT}/resume`,
      summary: "End a pause",
      request: { params },
      responses: ordered,
    }),
    async (c) =>
      c.json(await request(c.req.valid("param").name, { pause: { ...signed(c.var.token), paused: false } }), 202),
  );

  app.get("/api/events", (c) =>
    streamSSE(c, async (stream) => {
      // Only the newest of each is kept, so a slow reader costs no memory.
      const due = new Set(service.environments);
      let wake = () => {};
      const onView = ({ name }: View) => (due.add(name), wake());
      service.on("view", onView);
      stream.onAbort(() => wake());
      while (!stream.aborted) {
        for (const name of due) {
          const view = due.delete(name) && service.viewOf(name);
          if (view) await stream.writeSSE({ event: "environment", data: JSON.stringify(summarySchema.parse(view)) });
        }
        const timer = setTimeout(() => void stream.write(":\n\n").then(wake), KEEP_ALIVE_MS);
        await new Promise<void>((resolve) => (stream.aborted ? resolve() : (wake = resolve)));
        clearTimeout(timer);
      }
      service.off("view", onView);
    }),
  );
}
