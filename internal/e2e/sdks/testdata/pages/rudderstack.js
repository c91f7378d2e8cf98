import { RudderAnalytics } from "@rudderstack/analytics-js/bundled";

const analytics = new RudderAnalytics();
const beacon = { useBeacon: true, beaconQueueOptions: { flushQueueInterval: 200 } };
analytics.load(KEY, COLLECTOR, { configUrl: COLLECTOR, ...(MODE === "beacon" && beacon) });
await new Promise((resolve) => analytics.ready(resolve));
analytics.setAnonymousId("v1");
analytics.identify("u1", { plan: "pro" });
analytics.page();
analytics.track("Order Completed", { total: 19.9 });
analytics.group("g1", { seats: 3 });
analytics.alias("u1", "old");
