// Makes every kind of call with one server SDK, and stays until standard input ends.
import { once } from "node:events";

const { COLLECTOR, KEY, AGENT } = process.env;
const [IP, PAGE, REFERRER] = ["8.8.8.8", "https://shop.localhost/shoes?utm_campaign=spring", "https://www.google.com/"];

function callAll(analytics) {
  const page = { url: PAGE, referrer: REFERRER, title: "Shoes" };
  const context = { ip: IP, userAgent: AGENT, locale: "de-DE", screen: { width: 1280, height: 720 }, page };
  const who = () => ({ anonymousId: "v1", userId: "u1", context: { ...context } });
  analytics.identify({ ...who(), traits: { plan: "pro" } });
  analytics.page({ ...who(), name: "Shoes", properties: page });
  analytics.track({ ...who(), event: "Order Completed", properties: { total: 19.9 } });
  analytics.screen({ ...who(), name: "Cart", properties: { items: 2 } });
  analytics.group({ ...who(), groupId: "g1", traits: { seats: 3 } });
  analytics.alias({ ...who(), previousId: "old" });
}

const sdks = {
  async segment() {
    const { Analytics } = await import("@segment/analytics-node");
    callAll(new Analytics({ writeKey: KEY, host: COLLECTOR, flushInterval: 100 }));
  },
  async rudderstack() {
    const { default: Analytics } = await import("@rudderstack/rudder-sdk-node");
    callAll(new Analytics(KEY, { dataPlaneUrl: COLLECTOR, flushInterval: 100 }));
  },
  async snowplow() {
    const sp = await import("@snowplow/node-tracker");
    const tracker = sp.newTracker({ namespace: "sp", appId: KEY }, { endpoint: COLLECTOR });
    tracker.setDomainUserId("v1");
    tracker.setUserId("u1");
    tracker.setIpAddress(IP);
    tracker.setUseragent(AGENT);
    tracker.setLang("de-DE");
    tracker.setScreenResolution(1280, 720);
    tracker.track(sp.buildPageView({ pageUrl: PAGE, pageTitle: "Shoes", referrer: REFERRER }));
    tracker.track(sp.buildPagePing({ pageUrl: PAGE }));
    tracker.track(sp.buildStructEvent({ category: "video", action: "Play", value: 1.5 }));
    tracker.track(
      sp.buildSelfDescribingEvent({ event: { schema: "iglu:example.shop/order_completed/jsonschema/1-0-0", data: { total: 19.9 } } }),
      [{ schema: "iglu:example.shop/member/jsonschema/1-0-0", data: { plan: "prö" } }],
    );
    tracker.track(sp.buildScreenView({ name: "Cart" }));
    tracker.track(sp.buildEcommerceTransaction({ orderId: "o1", total: 19.9 }));
    tracker.track(sp.buildEcommerceTransactionItem({ orderId: "o1", sku: "s1", name: "Shoe", price: 19.9, quantity: 1 }));
    setInterval(tracker.flush, 200); // This tracker retries only with its next event or flush.
  },
};

await sdks[process.argv[2]]();
await once(process.stdin.resume(), "end");
process.exit();
