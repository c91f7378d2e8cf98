package enrich

import (
	"strings"

	"github.com/mssola/useragent"
)

func detect(ua string) agent {
	p := useragent.New(ua)
	a := agent{device: desktop, os: osName(p.OSInfo().Name)}
	a.browser, a.browserVersion = p.Browser()
	if p.Mobile() {
		a.device = mobile
	}
	if p.Bot() {
		a.device = bot
	}
	return a
}

func modelClass(model string) string {
	if strings.HasPrefix(model, "ipad") {
		return tablet
	}
	return ""
}
