package enrich

import (
	"strings"
	"testing"

	"footfall/event"
)

const (
	blink         = " AppleWebKit/537.36 (KHTML, like Gecko) "
	webKit        = " AppleWebKit/605.1.15 (KHTML, like Gecko) "
	androidChrome = "Mozilla/5.0 (Linux; Android 10; K)" + blink + "Chrome/130.0.0.0 Mobile Safari/537.36"
	windowsChrome = "Mozilla/5.0 (Windows NT 10.0; Win64; x64)" + blink + "Chrome/130.0.0.0 Safari/537.36"
	linuxChrome   = "Mozilla/5.0 (X11; Linux x86_64)" + blink + "Chrome/130.0.0.0 Safari/537.36"
	macSafari     = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7)" + webKit + "Version/17.4 Safari/605.1.15"
	frozenIPhone  = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_7 like Mac OS X)" + webKit
)

func onModel(model string) string { return strings.Replace(androidChrome, "10; K", "14; "+model, 1) }

func TestAgents(t *testing.T) {
	n := newEnricher(t, Options{})
	for _, c := range []struct {
		ua, hints string
		claims    event.Event
		want      string // device|browser|version|os|version
	}{
		{ua: "", want: "||||"},
		{ua: androidChrome, want: "mobile|Chrome|130|Android|"},
		{ua: strings.Replace(androidChrome, "Mobile ", "", 1), want: "tablet|Chrome|130|Android|"},
		{ua: windowsChrome + " Edg/131.0.1.2", want: "desktop|Edge|131|Windows|"},
		{ua: macSafari, want: "desktop|Safari|17|macOS|"},
		{ua: frozenIPhone + "Version/26.2 Mobile/15E148 Safari/604.1", want: "mobile|Safari|26|iOS|26.2"},
		{ua: frozenIPhone + "Version/18.7 Mobile/15E148 Safari/604.1", want: "mobile|Safari|18|iOS|18.7"},
		{ua: frozenIPhone + "Mobile/15E148", want: "mobile|WebView||iOS|"},
		{ua: frozenIPhone + "Mobile/15E148 Instagram 400.1 (iPhone17,1; iOS 26_1; en_US)", want: "mobile|Instagram|400|iOS|26.1"},
		{ua: "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7)" + webKit + "CriOS/130 Version/11.1.1 Safari/605.1.15", want: "tablet|Chrome|130|iOS|"},
		{ua: "Mozilla/5.0 (Android 14; Tablet; rv:130.0) Gecko/130.0 Firefox/130.0", want: "tablet|Firefox|130|Android|14"},
		{ua: "Mozilla/5.0 (Windows NT 6.1; Trident/7.0; rv:11.0) like Gecko", want: "desktop|Internet Explorer|11|Windows|7"},
		{ua: "Mozilla/5.0 (PlayStation; PlayStation 5/2.26)" + webKit, want: "console||||"},
		{ua: onModel("SM-X710"), want: "tablet|Chrome|130|Android|14"},
		{ua: onModel("Acme 55UX900"), want: "tv|Chrome|130|Android|14"},
		{ua: onModel("vivo Y55s 5G"), want: "mobile|Chrome|130|Android|14"},
		{ua: onModel("CUBOT X30"), want: "mobile|Chrome|130|Android|14"},

		{ua: onModel("Nexus 5X") + " (compatible; Googlebot/2.1; +http://www.google.com/bot.html)", want: "bot|Chrome|130|Android|14"},
		{ua: strings.Replace(linuxChrome, "Chrome", "HeadlessChrome", 1), want: "bot|Chrome|130|Linux|"},
		{ua: "python-requests/2.32 PriceBot/1", want: "bot||||"},
		{ua: windowsChrome + "; Manus-User/1.0", want: "bot|Chrome|130|Windows|"},
		{ua: "Nameless", want: "bot||||"},
		{ua: "LinkChecker/1.0", want: "bot||||"},
		{ua: "MyShop/1.0", want: "|MyShop|1||"},
		{ua: "MyShop/4.2.1 (build 812)", want: "|MyShop|4||"},
		{ua: "MyShop.de/4.2 (iPhone; iOS 18.5; Scale/3.00)", want: "mobile|MyShop.de|4|iOS|18.5"},
		{ua: frozenIPhone + "Mobile/15E148 ShopCheckoutSDK/3.1", want: "mobile|WebView||iOS|"},
		{ua: onModel("Pixel 8; wv") + " Shop.com/7.1", want: "mobile|WebView|130|Android|14"},
		{ua: onModel("Pixel 8; wv") + " (+https://watch.example)", want: "bot|WebView|130|Android|14"},
		{ua: "Mozilla/5.0 (PC; OpenHarmony 5.0)" + blink + "Chrome/114.0.0.0 Safari/537.36", want: "desktop|Chrome|114|HarmonyOS|5"},
		{ua: "posthog-node/4.2.0", want: "|posthog-node|4||"},
		{ua: "curl/8.5.0", want: "|curl|8||"},
		{ua: "fasthttp", want: "|fasthttp|||"},
		{ua: "okhttp/4.12.0", want: "|OkHttp|4||"},
		{ua: "analytics-python/2.3", want: "|analytics-python|2||"},
		{ua: "Scanner/12 CFNetwork/1490 Darwin/23.2.0", want: "mobile|Scanner|12|iOS|"},

		{ua: macSafari, hints: `{"touch_points":5}`, want: "tablet|Safari|17|iOS|"},
		{ua: windowsChrome, hints: `{"touch_points":10,"platform":"Windows","platform_version":"15.0.0"}`, want: "desktop|Chrome|130|Windows|11"},
		{ua: windowsChrome, hints: `{"platform":"Windows","platform_version":"10.0.0"}`, want: "desktop|Chrome|130|Windows|10"},
		{ua: windowsChrome, hints: `{"platform":"macOS","platform_version":"14.5"}`, want: "desktop|Chrome|130|Windows|"},
		{ua: windowsChrome, hints: `{"brands":[7,{"brand":"Not?A_Brand","version":"99"},{"version":"131","brand":"Brave"}]}`, want: "desktop|Brave|131|Windows|"},
		{ua: androidChrome, hints: `{"mobile":"?","model":"Pixel Tablet","platform":"Android","platform_version":"15.0.0","x`, want: "tablet|Chrome|130|Android|15"},
		{ua: linuxChrome, hints: `{"platform":"Android"}`, want: "tablet|Chrome|130|Android|"},

		{ua: "okhttp/4.12.0", claims: event.Event{Device: " Phone", OS: "android", OSVersion: "14"}, want: "mobile|OkHttp|4|Android|14"},
		{ua: "Nameless", claims: event.Event{OS: "iPhone OS"}, want: "mobile|||iOS|"},
		{ua: "PriceBot/1.0", claims: event.Event{OS: "ios"}, want: "bot|||iOS|"},
		{ua: onModel("Pixel 8"), claims: event.Event{Device: "iPad13,1", OS: "iPadOS"}, want: "tablet|Chrome|130|iOS|"},
		{ua: windowsChrome, claims: event.Event{Device: "fridge"}, want: "desktop|Chrome|130|Windows|"},
	} {
		c.claims.UserAgent = c.ua
		e := enriched(n, c.claims, Client{Hints: ParseHints(c.hints)})
		if got := strings.Join([]string{e.Device, e.Browser, e.BrowserVersion, e.OS, e.OSVersion}, "|"); got != c.want {
			t.Errorf("%s %s\n got %s\nwant %s", c.ua, c.hints, got, c.want)
		}
	}
}
