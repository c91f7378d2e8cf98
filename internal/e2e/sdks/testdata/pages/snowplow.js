import * as snowplow from "@snowplow/browser-tracker";

snowplow.newTracker("sp", COLLECTOR, {
  appId: KEY,
  ...(MODE === "get" && { eventMethod: "get" }),
  ...(MODE === "anonymous" && { anonymousTracking: { withSessionTracking: true, withServerAnonymisation: true } }),
});
snowplow.setUserId("u1");
snowplow.enableActivityTracking({ minimumVisitLength: 1, heartbeatDelay: 3600 });
snowplow.trackPageView();
snowplow.trackStructEvent({ category: "video", action: "Play", value: 1.5 });
snowplow.trackSelfDescribingEvent({
  event: { schema: "iglu:example.shop/order_completed/jsonschema/1-0-0", data: { total: 19.9 } },
  context: [{ schema: "iglu:example.shop/member/jsonschema/1-0-0", data: { plan: "prö" } }],
});
// This tracker retries only with its next event or flush.
setInterval(() => {
  snowplow.updatePageActivity();
  snowplow.flushBuffer();
}, 200);
