/** Everything that the service answers over HTTP. */
import { OpenAPIHono } from "@hono/zod-openapi";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { secureHeaders } from "hono/secure-headers";
import { z } from "zod";
import { HoldfastError } from "../../../components/core/findings.ts";
import manifest from "../../../package.json" with { type: "json" };
import type { Service } from "../service.ts";
import { type Access, type Env, guard } from "./access.ts";
import { addApi } from "./api.ts";
import { assetOf, dashboardPage, styleHash } from "./pages.ts";

/** GitHub's own limit for a webhook's payload. */
const MOST_BYTES = 25 * 1024 * 1024;

export function createApp(service: Service, access: Access): OpenAPIHono<Env> {
  const { log, metrics, source } = service.context;
  const app = new OpenAPIHono<Env>({
    defaultHook: (result, c) => (result.success ? undefined : c.json({ error: z.prettifyError(result.error) }, 400)),
  });
  const [self, none] = [["'self'"], ["'none'"]];
  app.use(
    secureHeaders({
      contentSecurityPolicy: {
        defaultSrc: none,
        scriptSrc: self,
        styleSrc: [styleHash()],
        imgSrc: ["data:"],
        connectSrc: self,
        formAction: self,
        frameAncestors: none,
        baseUri: none,
      },
      // Under the default policy a form would hide its origin.
      referrerPolicy: "same-origin",
      strictTransportSecurity: false,
    }),
    (c, next) => bodyLimit({ maxSize: c.req.path === "/hooks/git" ? MOST_BYTES : 4_096 })(c, next),
    (c, next) => (c.header("Cache-Control", "no-store"), next()),
  );
  app.notFound((c) => c.json({ error: "There is no such route. See /openapi.json." }, 404));
  app.onError((error, c) => {
    if (error instanceof HTTPException)
      return c.json({ error: error.message || "The request is too large." }, error.status);
    if (error instanceof HoldfastError) return c.json({ error: error.message }, 503);
    log.error({ err: error }, "a request failed");
    return c.json({ error: "The request failed. See the service's log." }, 500);
  });

  app.get("/healthz", (c) => c.text("ok"));
  guard(app, access, () => void source.refresh());
  app.get("/", (c) => c.html(dashboardPage()));
  app.get("/dashboard.js", (c) => c.body(assetOf("script"), 200, { "Content-Type": "text/javascript" }));
  app.get("/metrics", async (c) =>
    c.body(await metrics.registry.metrics(), 200, { "Content-Type": metrics.registry.contentType }),
  );
  addApi(app, service);

  const registry = app.openAPIRegistry;
  registry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  const describe = (
    method: "get" | "post",
    path: string,
    summary: string,
    status: number,
    type: string,
    security?: [],
  ) =>
    registry.registerPath({
      method,
      path,
      summary,
      security,
      responses: { [status]: { description: summary, content: { [type]: {} } } },
    });
  describe(
    "get",
    "/api/events",
    "An `environment` event, with a Summary, for each at first and on every change",
    200,
    "text/event-stream",
  );
  describe("get", "/metrics", "Prometheus metrics", 200, "text/plain");
  describe("get", "/healthz", "The process is answering", 200, "text/plain", []);
  describe("post", "/hooks/git", "Fetch the branch now. Signed with X-Hub-Signature-256", 202, "application/json", []);
  app.doc31("/openapi.json", {
    openapi: "3.1.0",
    info: { title: "holdfast", version: manifest.version },
    security: [{ token: [] }],
  });
  return app;
}
