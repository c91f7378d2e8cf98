// What Segment's snippet leaves for its script: a queue of calls, and the key.
window.analytics = [
  ["setAnonymousId", "v1"],
  ["identify", "u1", { plan: "pro" }],
  ["page"],
  ["track", "Order Completed", { total: 19.9 }],
  ["screen", "Cart", { items: 2 }],
  ["group", "g1", { seats: 3 }],
  ["alias", "u1", "old"],
];
window.analytics._writeKey = KEY;
window.analytics._cdn = COLLECTOR;
document.head.append(Object.assign(document.createElement("script"), { src: "/standalone.js" }));
