/** The dashboard's two pages. Neither holds any text but its own. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { once } from "es-toolkit/function";

export const assetOf = (name: "script" | "style") =>
  readFileSync(new URL(import.meta.resolve(`#dashboard-${name}`)), "utf8");

/** It is in the page, since someone who has yet to sign in can load nothing else. */
const style = once(() => assetOf("style"));

export function styleHash(): string {
  return `'sha256-${createHash("sha256").update(style()).digest("base64")}'`;
}

function page(body: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>holdfast</title>
<link rel="icon" href="data:,">
<style>${style()}</style>
<body>${body}</body>
</html>`;
}

export function dashboardPage(): string {
  return page('<script type="module" src="dashboard.js"></script>');
}

export function signInPage(refused: boolean): string {
  return page(`<main class="sign-in"><form class="card" method="post" action="session">
<h1>holdfast</h1>
<label for="token">Token</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
${refused ? '<p class="error" role="alert">That token is not known here.</p>' : ""}
<button class="primary">Sign in</button>
<p class="dim">Tokens are in the file that <code>holdfast serve</code> names when it starts.</p>
</form></main>`);
}
