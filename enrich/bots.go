package enrich

import (
	"regexp"
	"strings"
)

// contactDetails matches a URL, domain or e-mail address: well-behaved crawlers
// leave one, and browsers never do.
var contactDetails = regexp.MustCompile(`https?:|www\.|[a-z0-9]@[a-z-]+\.[a-z]|[a-z0-9]\.(com|net|org|io|ai|co|de|fr|ru|info)([ /;)]|$)`)

// isBot reports whether an agent says that it is automated.
func (t agentText) isBot(device string) bool {
	// Makers call phones anything (Cubot, Scout), so the model has no say.
	if model := t.androidModel(); model != "" && strings.Count(model, ";") <= 3 && !strings.Contains(model, "compatible") {
		t = newAgentText(strings.Replace(t.lower, model, " ", 1))
	}
	t.words = strings.ReplaceAll(t.words, " cubot", " ") // in-app browsers repeat the maker
	switch {
	case t.has("bot ", "bots ", "robot", "crawl", "spider", "scrap", "slurp", "headless", "phantomjs", "lighthouse",
		"selenium", "puppeteer", "playwright", "prerender", "externalhit", "externalagent", "externalfetcher"):
		return true
	case t.isLibrary(), t.has(" cfnetwork ", " dalvik "), device == tv, device == console:
		// The signs below are weaker: an app may well be called Scanner.
		return false
	case t.has("fetcher", "preview", "monitor", "uptime", "check", "scan", "validat", "inspect", "audit", "probe", "survey",
		"archiv", "indexer", "harvest", "extract", "synthetic", "screenshot", "snapshot", "render", "proxy ", "parser", " seo",
		"verif", "analyz", "insights", " test ", " agent ", " feed", "pingdom", "gtmetrix", " ptst ", "datadog", "googleother", "mediapartners"):
		return true
	case strings.Contains(t.lower, "google-") || strings.Contains(t.lower, "-google") || strings.HasPrefix(t.lower, "whatsapp"):
		return true
	case t.has(" compatible ") && !t.has(" msie ", " konqueror ", " opera ", " ms office ", " webpositive ", " netfront", " midp"):
		return true
	}
	return contactDetails.MatchString(t.lower)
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
		" analytics ", " segment ", " rudder", " snowplow ", " footfall",
	} {
		if strings.HasPrefix(t.words, first) {
			return true
		}
	}
	return t.has(" okhttp ", " ktor ", " alamofire ", " httpclient ", " http client ", " libcurl ", "sdk ") && !t.has(" mozilla ")
}
