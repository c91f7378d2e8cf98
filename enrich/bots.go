package enrich

import (
	"regexp"
	"strings"
)

// contactDetails matches a URL, domain or e-mail address: well-behaved crawlers
// leave one, and browsers never do.
var contactDetails = regexp.MustCompile(`https?:|www\.|[a-z0-9]@[a-z-]+\.[a-z]|[a-z0-9]\.(com|net|org|io|ai|co|de|fr|ru|info)([ /;)]|$)`)

// bareProduct matches what an app calls itself when it says no more: MyShop/4.2 (build 812).
var bareProduct = regexp.MustCompile(`^[\pL\d._-]+/\d[\w.+-]*( \((build\W*)?[\d.]+\))?$`)

// isBot reports whether an agent says that it is automated.
func (t agentText) isBot(device string) bool {
	inApp := t.isInApp(device)
	// Makers call phones anything (Cubot, Scout), so the model has no say.
	if model := t.androidModel(); model != "" && strings.Count(model, ";") <= 3 && !strings.Contains(model, "compatible") {
		t = newAgentText(strings.Replace(t.lower, model, " ", 1))
	}
	t.words = strings.ReplaceAll(t.words, " cubot", " ") // in-app browsers repeat the maker
	switch {
	case t.has("bot ", "bots ", "robot", "crawl", "spider", "scrap", "slurp", "headless", "phantomjs", "lighthouse",
		"selenium", "puppeteer", "playwright", "prerender", "externalhit", "externalagent", "externalfetcher", " cypress "),
		strings.Contains(t.lower, "-user/"): // how AI assistants sign what they fetch for someone
		return true
	case t.isLibrary(), t.has(" cfnetwork ", " dalvik "), device == tv, device == console, inApp:
		// The signs below are weaker: an app may well be called Scanner.
		return false
	case t.has("fetch", "preview", "monitor", "uptime", "check", "scan", "validat", "inspect", "audit", "probe", "survey",
		"archiv", "indexer", "harvest", "extract", "synthetic", "screenshot", "snapshot", "render", "proxy ", "parser", " seo",
		"verif", "analyz", "insights", " test ", "agent ", "feed", "webhook", "favicon", "finder", "sucker", "classifier", "security",
		"pingdom", "gtmetrix", " ptst ", "datadog", "catchpoint", "dareboost", "silktide", "hardenize", " hotjar ", " rigor ", "openvas",
		"prometheus", "googleother", "mediapartners", "facebookcatalog", " claude web "):
		return true
	case strings.Contains(t.lower, "google-") || strings.Contains(t.lower, "-google") || strings.HasPrefix(t.lower, "whatsapp"):
		return true
	case t.has(" compatible ") && !t.has(" msie ", " konqueror ", " opera ", " ms office ", " webpositive ", " netfront", " midp"):
		return true
	}
	return contactDetails.MatchString(t.lower)
}

// isInApp reports whether an agent is a handheld's app or its web view, to which
// shops add their own name or domain.
func (t agentText) isInApp(device string) bool {
	if device != mobile && device != tablet || t.has(" compatible ", " http ", " https ", " google ") {
		return false
	}
	return !t.has(" mozilla ") || t.has(" wv ") || t.has(" like mac os x ") && !t.has(" safari ")
}

// isLibrary reports whether an agent is an HTTP library or an SDK. People's
// events arrive through those, from apps and back ends.
func (t agentText) isLibrary() bool {
	if product, _, _ := strings.Cut(t.words[1:], " "); strings.Contains(product, "http") && !contactDetails.MatchString(t.lower) {
		return true // aiohttp, fasthttp, http.rb and their like
	}
	for _, first := range [...]string{
		" curl ", " wget ", " bruno ", " postman", " insomnia ", " python", " go ", " java ", " apache ", " jetty ", " reactornetty ",
		" node ", " undici ", " axios ", " got ", " bun ", " deno ", " dart ", " ruby ", " faraday ", " rest client ", " php ",
		" guzzle", " symfony ", " libwww ", " reqwest ", " restsharp ", " hackney ", " ureq ", " excon ", " typhoeus ", " unirest ", " vert x ",
		" analytics ", " segment ", " rudder", " snowplow ", " footfall", " posthog", " mixpanel", " amplitude", " superagent ", " lua resty ",
		" akka http ", " fluent bit", " thunder client ",
	} {
		if strings.HasPrefix(t.words, first) {
			return true
		}
	}
	return t.has(" winhttprequest ") || t.has(" okhttp ", " ktor ", " alamofire ", " httpclient ", " http client ", " libcurl ", "sdk ") && !t.has(" mozilla ")
}
