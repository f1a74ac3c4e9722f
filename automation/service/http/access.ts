/** Lets a request through only with a token, and a change only from the dashboard's own origin. */
import { createHmac } from "node:crypto";
import type { Context, Hono } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { signInPage } from "./pages.ts";
import { isSameSecret, type Token } from "./tokens.ts";

const COOKIE = "holdfast";

export interface Env {
  Variables: { token: Token };
}

export interface Access {
  tokens: Token[];
  /** Without it there is no webhook. */
  webhookSecret?: string;
}

/** A browser says where a request comes from, and a page cannot change that. Other clients say nothing. */
function isForeign({ req }: Context): boolean {
  const [site, origin] = [req.header("sec-fetch-site"), req.header("origin")];
  if (site !== undefined) return site !== "same-origin";
  return origin !== undefined && URL.parse(origin)?.host !== req.header("host");
}

/** Routes that are added after this need a token. */
export function guard(app: Hono<Env>, { tokens, webhookSecret }: Access, onPush: () => void): void {
  const find = (given: unknown) =>
    typeof given === "string" ? tokens.find(({ token }) => isSameSecret(token, given)) : undefined;
  const isChange = ({ req }: Context) => req.method !== "GET" && req.method !== "HEAD";

  app.use(async (c, next) =>
    isChange(c) && isForeign(c) ? c.json({ error: "Requests from another origin are refused." }, 403) : next(),
  );

  app.post("/hooks/git", async (c) => {
    const expected =
      webhookSecret &&
      createHmac("sha256", webhookSecret)
        .update(Buffer.from(await c.req.arrayBuffer()))
        .digest("hex");
    if (!expected || !isSameSecret(`sha256=${expected}`, c.req.header("x-hub-signature-256") ?? "")) {
      return c.json({ error: "The signature is missing or wrong." }, 401);
    }
    onPush();
    return c.json({ accepted: true }, 202);
  });

  app.post("/session", async (c) => {
    const found = find(String((await c.req.parseBody()).token).trim());
    if (!found) return c.html(signInPage(true), 401);
    const secure = c.req.header("origin")?.startsWith("https:");
    setCookie(c, COOKIE, found.token, { httpOnly: true, sameSite: "Strict", secure });
    return c.redirect("./", 303);
  });

  app.use(async (c, next) => {
    const token = find(/^Bearer +(\S+)$/i.exec(c.req.header("authorization") ?? "")?.[1] ?? getCookie(c, COOKIE));
    if (!token) {
      c.header("WWW-Authenticate", "Bearer");
      return c.req.path === "/" ? c.html(signInPage(false), 401) : c.json({ error: "This needs a token." }, 401);
    }
    if (isChange(c) && token.role !== "approve" && c.req.path !== "/session/end") {
      return c.json({ error: `The token ${token.name} may only read.` }, 403);
    }
    c.set("token", token);
    return next();
  });

  app.post("/session/end", (c) => (deleteCookie(c, COOKIE), c.redirect("../", 303)));
}
