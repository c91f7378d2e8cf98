"""Makes every kind of call with one server SDK, and stays until standard input ends."""

import os
import sys

COLLECTOR, KEY, AGENT = (os.environ[name] for name in ("COLLECTOR", "KEY", "AGENT"))
IP, PAGE, REFERRER = "8.8.8.8", "https://shop.localhost/shoes?utm_campaign=spring", "https://www.google.com/"


def segment(mode: str = "") -> None:
    from segment.analytics import Client

    client = Client(KEY, host=COLLECTOR, gzip=mode == "gzip", upload_interval=0.1)
    page = {"url": PAGE, "referrer": REFERRER, "title": "Shoes"}
    context = {"ip": IP, "userAgent": AGENT, "locale": "de-DE", "screen": {"width": 1280, "height": 720}, "page": page}
    who = {"user_id": "u1", "anonymous_id": "v1", "context": context}
    client.identify(traits={"plan": "pro"}, **who)
    client.page(name="Shoes", properties=page, **who)
    client.track(event="Order Completed", properties={"total": 19.9}, **who)
    client.screen(name="Cart", properties={"items": 2}, **who)
    client.group(group_id="g1", traits={"seats": 3}, **who)
    client.alias("old", "u1", context=context)


def snowplow(method: str) -> None:
    import snowplow_tracker as sp

    subject = sp.Subject().set_domain_user_id("v1").set_user_id("u1").set_ip_address(IP).set_useragent(AGENT)
    subject.set_lang("de-DE").set_screen_resolution(1280, 720)
    tracker = sp.Tracker("sp", sp.Emitter(COLLECTOR, method=method, batch_size=1, max_retry_delay_seconds=1), subject, app_id=KEY)
    order = sp.SelfDescribingJson("iglu:example.shop/order_completed/jsonschema/1-0-0", {"total": 19.9})
    member = sp.SelfDescribingJson("iglu:example.shop/member/jsonschema/1-0-0", {"plan": "prö"})
    tracker.track(sp.PageView(PAGE, page_title="Shoes", referrer=REFERRER))
    tracker.track(sp.PagePing(PAGE))
    tracker.track(sp.StructuredEvent("video", "Play", value=1.5))
    tracker.track(sp.SelfDescribing(order, context=[member]))
    tracker.track(sp.ScreenView("1", "Cart"))
    tracker.track_ecommerce_transaction("o1", 19.9, items=[{"sku": "s1", "name": "Shoe", "price": 19.9, "quantity": 1}])


{"segment": segment, "snowplow": snowplow}[sys.argv[1]](*sys.argv[2:])
sys.stdin.read()
os._exit(0)
