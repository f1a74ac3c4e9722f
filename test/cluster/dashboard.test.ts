/** The dashboard in Chromium, and who may do what over HTTP. */
import { createHmac } from "node:crypto";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { chromiumPath } from "../support/packages.ts";
import { TestProject } from "../support/project.ts";
import { configMap, dataOf, deployment, editData, listen, TestService, TOKENS } from "../support/service.ts";

const MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"];

let project: TestProject;
let service: TestService;
let browser: Browser;
let page: Page;
let plan: string;

async function signIn(token: string): Promise<Page> {
  const opened = await (await browser.newContext()).newPage();
  opened.setDefaultTimeout(120_000);
  await opened.goto(service.url);
  await opened.getByLabel("Token").fill(token);
  await opened.keyboard.press("Enter");
  return opened;
}

/** Presses Tab until the element with this text has the focus, and then Enter. */
async function byKeyboard(text: string): Promise<void> {
  const focused = () => page.locator(":focus").allInnerTexts();
  for (let presses = 0; presses < 30 && (await focused())[0] !== text; presses++) await page.keyboard.press("Tab");
  expect(await focused()).toEqual([text]);
  await page.keyboard.press("Enter");
}

async function expectUntouched(): Promise<void> {
  expect(await service.detail(project)).toMatchObject({ state: "Held", heldPlan: plan });
  expect((await service.history(project)).filter(({ type }) => type !== "pass")).toEqual([]);
}

beforeAll(async () => {
  project = await TestProject.create("shop");
  await project.write("app", configMap("settings", { greeting: "hello" }), deployment("web", 0));
  await project.up();
  await project.configure({ "holdfast:policy": { apply: "approve" } });
  service = await TestService.start(project, [], { env: { HOLDFAST_WEBHOOK_SECRET: "shared" } });
  browser = await chromium.launch({ executablePath: chromiumPath(), args: QUIET });
  await service.reaches(project, "Converged");
});
afterAll(async () => {
  await browser?.close();
  await project.dispose();
});

test("shows drift as it happens, as text, and loads nothing from elsewhere", async () => {
  page = await signIn(TOKENS.approve);
  const addresses: string[] = [];
  page.on("request", (request) => addresses.push(request.url()));
  await page.getByText("Nothing needs you.").waitFor();
  await byKeyboard(project.name);
  await page.getByRole("region", { name: "Manifests" }).waitFor();
  await editData(project, "settings", { greeting: MARKUP });

  const drift = page.getByRole("region", { name: "Drift" });
  await drift.getByText("by kubectl-patch").waitFor();
  expect(await drift.innerText()).toContain(JSON.stringify(MARKUP));
  await page.getByRole("region", { name: "Held plan" }).getByText("data.greeting").waitFor();
  plan = (await service.reaches(project, "Held")).heldPlan!;
  expect(await page.locator("main img, main script").count()).toBe(0);
  expect(await page.title()).toBe(`(1) ${project.name} · holdfast`);
  await page.reload();
  await drift.waitFor();
  expect(addresses.filter((address) => !address.startsWith(service.url))).toEqual([]);
});

test("fits a narrow screen", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  await page.setViewportSize({ width: 1_280, height: 800 });
});

test("every route but health needs a token, and the read-only one changes nothing", async () => {
  const { paths } = (await (await service.fetch("/openapi.json")).json()) as { paths: Record<string, object> };
  const routes = Object.entries({
    ...paths,
    "/": { get: 1 },
    "/dashboard.js": { get: 1 },
    "/openapi.json": { get: 1 },
  }).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => ({
      method,
      path: path.replace("{name}", project.name).replace("{plan}", plan),
    })),
  );
  expect(routes.length).toBeGreaterThan(12);
  for (const { method, path } of routes) {
    const statusWith = async (token: string) => (await service.fetch(path, { method, token })).status;
    const refused = path === "/healthz" ? 200 : 401;
    const asReader = method === "get" ? 200 : path === "/hooks/git" ? 401 : 403;
    expect([await statusWith(""), await statusWith("unknown"), await statusWith(TOKENS.read)], path).toEqual([
      refused,
      refused,
      asReader,
    ]);
  }
  const reader = await signIn(TOKENS.read);
  await reader.getByRole("link", { name: project.name, exact: true }).click();
  await reader.getByText("Your token may only read.").waitFor();
  expect(await reader.getByRole("button").allInnerTexts()).toEqual(["Sign out"]);
  await reader.close();
  await expectUntouched();
});

test("the webhook takes only a body that is signed with its secret", async () => {
  const push = async (secret: string) => {
    const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update("{}").digest("hex")}` };
    return (await service.fetch("/hooks/git", { method: "POST", token: "", body: "{}", headers })).status;
  };
  expect([await push("shared"), await push("another")]).toEqual([202, 401]);
});

test("a page of another origin changes nothing, though the browser sends its cookie", async () => {
  const approve = `${service.url}/api/environments/${project.name}/plans/${plan}/approve`;
  const other = await page.context().newPage();
  const form = `<form method="post" action="${approve}"><button>Go</button></form>`;
  await other.goto(
    await listen(project, (_request, response) => response.setHeader("content-type", "text/html").end(form)),
  );
  const [response] = await Promise.all([other.waitForResponse(approve), other.getByRole("button").click()]);
  expect([response.status(), await response.request().headerValue("cookie")]).toEqual([
    403,
    `holdfast=${TOKENS.approve}`,
  ]);
  await other.close();
  const older = await service.fetch(new URL(approve).pathname, {
    method: "POST",
    headers: { origin: "http://elsewhere.invalid" },
  });
  expect(older.status).toBe(403);
  await expectUntouched();
});

test("approves the plan by keyboard, and watches it converge", async () => {
  await byKeyboard("Approve");
  await byKeyboard("Yes, apply it");
  await page.getByRole("region", { name: "A pass is running" }).waitFor();
  await page.getByRole("heading", { name: `${project.name} Converged` }).waitFor();
  await page.getByRole("region", { name: "History" }).getByText("approved by on-call").waitFor();
  expect(await page.getByRole("region", { name: /Drift|Held plan/ }).count()).toBe(0);
  expect(await dataOf(project, "settings")).toEqual({ greeting: "hello" });
});
