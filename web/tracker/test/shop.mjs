// A shop for one test: its pages, and a proxy to footfall under /stats/.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { PUBLIC_URL, read, until } from "./server.mjs";

// Only ever a header's value, for the country lookup.
const VISITOR_ADDRESS = "8.8.8.8";

export async function openShop(t, { host = "shop.localhost", proxied, attributes = "", head = "", body = "", files = {}, headers } = {}) {
  const site = randomUUID();
  const tag = `<script defer src="${proxied ? "/stats" : PUBLIC_URL}/footfall.js" data-site="${site}" ${attributes}></script>`;
  const shop = {
    site,
    tag,
    files,
    requests: [], // The path of every request.
    beacons: [], // What the proxy was posted.
    refusals: [], // Replies for the proxy to give in the server's place, as [status, headers].

    /** This shop's stored events of a type, oldest first, once there are `count` or more. */
    events: (type, count = 0) =>
      until(async () => {
        const events = (await read(type)).filter((event) => event.site === site);
        return events.length >= count && events.toSorted((a, b) => a.time.localeCompare(b.time));
      }),
  };

  async function proxy(request, reply) {
    const content = await buffer(request);
    if (request.method === "POST") {
      shop.beacons.push({ ...JSON.parse(content), bytes: content.length, headers: request.headers, at: Date.now() });
      if (shop.refusals.length) return void reply.writeHead(...shop.refusals.shift()).end();
    }
    const forwarded = { ...request.headers, "x-forwarded-for": VISITOR_ADDRESS };
    http
      .request(PUBLIC_URL + request.url.slice("/stats".length), { method: request.method, headers: forwarded, agent: false })
      .on("response", (answer) => answer.pipe(reply.writeHead(answer.statusCode, answer.headers)))
      .on("error", () => reply.writeHead(502).end())
      .end(content);
  }

  const server = http.createServer((request, reply) => {
    const [path] = request.url.split("?");
    shop.requests.push(path);
    if (path.startsWith("/stats/")) return void proxy(request, reply).catch(() => reply.destroy());
    reply.writeHead(200, { "Content-Type": path.endsWith(".js") ? "text/javascript" : "text/html", ...headers });
    reply.end(files[path] ?? `<!doctype html><title>Page ${path}</title>${head}${tag}<body>${body}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  shop.url = `http://${host}:${server.address().port}`;
  return shop;
}
