import { AnalyticsBrowser } from "@segment/analytics-next";

const batching = { integrations: { "Segment.io": { deliveryStrategy: { strategy: "batching", config: { timeout: 200 } } } } };
const [analytics] = await AnalyticsBrowser.load({ writeKey: KEY, cdnURL: COLLECTOR }, MODE === "batching" ? batching : {});
analytics.setAnonymousId("v1");
await analytics.identify("u1", { plan: "pro" });
await analytics.page();
await analytics.track("Order Completed", { total: 19.9 });
await analytics.screen("Cart", { items: 2 });
await analytics.group("g1", { seats: 3 });
await analytics.alias("u1", "old");
