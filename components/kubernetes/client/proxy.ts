/** Which proxy kubectl takes from the environment. JavaScript's libraries know neither its ranges nor its subdomains. */
import { BlockList, isIP } from "node:net";

const LOOPBACK = ["localhost", "127.0.0.0/8", "::1"];

export function proxyFor(server: string, env = process.env): string | undefined {
  const url = URL.parse(server);
  const read = (name: string) => env[name] || env[name.toLowerCase()];
  const proxy = url && read(url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  if (!proxy) return undefined;
  const exempt = [...LOOPBACK, ...(read("NO_PROXY") ?? "").toLowerCase().split(",")];
  if (exempt.some((entry) => covers(entry.trim(), url))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

function covers(entry: string, url: URL): boolean {
  const host = url.hostname.replace(/^\[(.*)\]$/, "$1");
  const [, named = entry, port] = (isIP(entry) ? [] : /^\[?(.*?)\]?:(\d+)$/.exec(entry)) ?? [];
  if (port && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false;
  const [address = "", bits] = named.split("/");
  if (!isIP(address)) {
    const domain = named.replace(/^\*(?=\.)/, "");
    return domain === "*" || host === domain || (!!domain && !isIP(host) && host.endsWith(domain.replace(/^\.?/, ".")));
  }
  const [family, width] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  if (isIP(host) !== isIP(address) || !(Number(bits ?? width) <= width)) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits ?? width), family);
  return range.check(host, family);
}
