package enrich

import (
	"strings"
	"testing"

	"footfall/event"
)

func arrival(n *Enricher, query, referrer string) string {
	e := enriched(n, event.Event{URL: "https://www.shop.co.uk/?" + query, Referrer: referrer}, Client{})
	return e.Source + "|" + e.Medium + "|" + e.Channel
}

func TestChannels(t *testing.T) {
	n := newEnricher(t, Options{OwnDomains: []string{" HTTPS://www.Sister.example/ ", "", "*.bücher.example"}})
	for _, c := range [][3]string{
		{"", "", "||direct"},
		{"utm_source=+&gclid=", "about:blank", "||direct"},
		{"", "https://help.shop.co.uk/", "||internal"},
		{"", "https://other.co.uk/", "other.co.uk|referral|referral"},
		{"utm_campaign=c", "https://www.paypal.com/", "||internal"},
		{"", "https://accounts.google.de/", "||internal"},
		{"", "https://a.sister.example/", "||internal"},
		{"", "https://xn--bcher-kva.example/", "||internal"},
		{"utm_source=mail&utm_medium=email", "https://shop.co.uk/", "mail|email|email"},
		{"utm_source=google&utm_medium=cpm", "", "google|cpm|paid_search"},
		{"utm_source=a&utm_medium=cpm", "", "a|cpm|display"},
		{"utm_source=a&utm_medium=Paid+Social", "", "a|paid social|paid_social"},
		{"utm_source=a&utm_medium=cpv", "", "a|cpv|paid_video"},
		{"utm_source=a&utm_medium=ppc", "", "a|ppc|paid_search"},
		{"utm_source=a&utm_medium=retargeting&gclid=1", "", "a|retargeting|display"},
		{"gclid=1&dclid=1", "", "|cpc|display"},
		{"twclid=1", "https://t.co/a", "twitter|cpc|paid_social"},
		{"gclid=1", "https://youtube.com/", "youtube|cpc|paid_video"},
		{"gclid=1&utm_medium=email", "", "|email|paid_search"},
		{"UTM_Source=%20A&amp;utm_medium=Affiliates", "", "a|affiliates|affiliate"},
		{"srsltid=1", "https://www.google.com.br./", "google|organic|organic_search"},
		{"", "https://de.search.yahoo.com/", "yahoo|organic|organic_search"},
		{"", "https://mail.yahoo.co.jp/", "yahoo mail|email|email"},
		{"", "android-app://com.Slack", "slack|social|organic_social"},
		{"utm_source=chatgpt.com", "", "chatgpt.com|referral|ai_assistant"},
		{"fbclid=1", "", "|social|organic_social"},
		{"fbclid=1", "https://example.org/", "example.org|referral|referral"},
		{"utm_source=partner", "https://www.google.com/", "partner|referral|referral"},
		{"", "https://docs.google.com/", "docs.google.com|referral|referral"},
		{"", "https://google.github.io/", "google.github.io|referral|referral"},
		{"", "https://google.com@example.org/", "example.org|referral|referral"},
		{"utm_source=caf%E9&utm_medium=50%", "", "caf%e9|50%|referral"},
	} {
		if got := arrival(n, c[0], c[1]); got != c[2] {
			t.Errorf("?%s from %q: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestAnSDKsTagsWin(t *testing.T) {
	e := enriched(newEnricher(t, Options{}), event.Event{
		Source: " Facebook", URL: "https://shop.example/?utm_source=google&utm_medium=cpc&utm_campaign=Sale&utm_term=K%C3%A4se&utm_content=b#utm_term=x",
	}, Client{})
	if got, want := strings.Join([]string{e.Source, e.Campaign, e.Term, e.Content, e.Channel}, "|"), "facebook|sale|käse|b|paid_social"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHostAndPath(t *testing.T) {
	n := newEnricher(t, Options{})
	for url, want := range map[string]string{
		"HTTPS://Shop.Example:8443":           "shop.example /",
		"http://[2001:db8::1]:80/a?b#c":       "2001:db8::1 /a",
		"https://shop.example/k%C3%A4se":      "shop.example /käse",
		"https://shop.example/k%E4se%00":      "shop.example /k%E4se%00",
		"https://shop.example/#/cart?token=1": "shop.example /#/cart",
		"shop.example/cart":                   "shop.example /cart",
		"/cart?a=http://example.org/":         " /cart",
		"not a URL.":                          " ",
	} {
		if e := enriched(n, event.Event{URL: url}, Client{}); e.Host+" "+e.Path != want {
			t.Errorf("%s: got %q and %q, want %q", url, e.Host, e.Path, want)
		}
	}
}

func TestSourcesFile(t *testing.T) {
	path := writeFile(t, "", "\uFEFFSearch:\r\n  Finder: [WWW.Finder.example, fnd]\r\n\r\nreferral:\r\n  slack: [slack.com]\r\n")
	n := newEnricher(t, Options{SourcesFile: path})
	check := func() {
		t.Helper()
		for _, c := range [][3]string{
			{"", "https://a.finder.example/", "finder|organic|organic_search"},
			{"utm_source=fnd", "", "fnd|organic|organic_search"},
			{"", "https://app.slack.com/", "slack|referral|referral"},
			{"", "https://bing.com/", "bing|organic|organic_search"},
		} {
			if got := arrival(n, c[0], c[1]); got != c[2] {
				t.Errorf("?%s from %q: got %s, want %s", c[0], c[1], got, c[2])
			}
		}
	}
	check()
	for text, cause := range map[string]string{
		"serach: {a: [a.example]}":                          `unknown kind "serach"`,
		"search: [a.example]":                               "line 1",
		"search: {a: [a.example/find]}":                     "without a path",
		"search: {a: [a.example]}\nvideo: {b: [a.example]}": "also listed",
		"search: {}\n---\nvideo: {}":                        "more than one",
		strings.Repeat("#", maxSourcesBytes+1):              "limit",
	} {
		writeFile(t, path, text)
		if err := n.Reload(); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), path) {
			t.Errorf("%.50q: got %v, want the path and %q", text, err, cause)
		}
		check()
	}
}
