package enrich

import (
	"cmp"
	"strings"

	"footfall/event"
)

const (
	desktop = "desktop"
	mobile  = "mobile"
	tablet  = "tablet"
	tv      = "tv"
	console = "console"
	bot     = "bot"

	android  = "Android"
	chromeOS = "ChromeOS"
	iOS      = "iOS"
	linux    = "Linux"
	macOS    = "macOS"
	windows  = "Windows"

	chrome  = "Chrome"
	safari  = "Safari"
	webView = "WebView"
)

const (
	// agentCacheBytes holds about 5,000 agents of the usual length.
	agentCacheBytes = 2 << 20
	modelCacheBytes = 512 << 10
	maxVersionBytes = 24
)

type agent struct {
	device, browser, browserVersion, os, osVersion string
	// guessed marks a bot that is one only for naming no platform. An app's
	// name without a version looks the same, so a claimed OS overturns it.
	guessed bool
}

// withClaims lets an app's own word override detection.
func (n *Enricher) withClaims(a agent, e *event.Event) agent {
	if e.OS != "" {
		if claimed := osName(e.OS); claimed != "" && claimed != a.os {
			a.os, a.osVersion = claimed, ""
		}
	}
	if e.OSVersion != "" {
		a.osVersion = cmp.Or(strings.TrimSpace(validUTF8(e.OSVersion)), a.osVersion)
	}
	if e.OS != "" && (a.device == "" || a.guessed) {
		a.device = usualClass(a.os)
	}
	if e.Device != "" {
		a.device = cmp.Or(n.claimedClass(e.Device), a.device)
	}
	return a
}

// claimedClass maps the words that apps and SDKs use to ours, or to "".
func (n *Enricher) claimedClass(word string) string {
	switch word = cleanTag(word); word {
	case desktop, mobile, tablet, tv, console, bot:
		return word
	case "phone", "smartphone", "phablet", "handset", "mob":
		return mobile
	case "pc", "computer", "laptop", "mac":
		return desktop
	case "television", "smarttv", "smart_tv", "smart-tv", "tvos":
		return tv
	case "game console", "game_console", "cnsl":
		return console
	case "crawler", "spider", "robot":
		return bot
	}
	return n.models.get(word)
}

// usualClass is the class of most devices that run an OS.
func usualClass(os string) string {
	switch os {
	case android, iOS, "HarmonyOS", "KaiOS", "Windows Phone", "BlackBerry", "Symbian":
		return mobile
	case windows, macOS, chromeOS:
		return desktop
	case "tvOS", "Roku":
		return tv
	}
	return ""
}

// osName gives our spelling of an OS that an app or a hint names.
func osName(name string) string {
	name = strings.TrimSpace(name)
	for _, pair := range [...][2]string{
		{android, android}, {iOS, iOS}, {windows, windows}, {macOS, macOS}, {linux, linux}, {chromeOS, chromeOS},
		{"iPadOS", iOS}, {"iPhone OS", iOS}, {"Mac OS X", macOS}, {"Mac OS", macOS}, {"OS X", macOS}, {"OSX", macOS},
		{"Chrome OS", chromeOS}, {"Chromium OS", chromeOS}, {"tvOS", "tvOS"}, {"Roku", "Roku"},
	} {
		if strings.EqualFold(name, pair[0]) {
			return pair[1]
		}
	}
	return validUTF8(name)
}

// leadingVersion returns the digits and dots that s starts with.
func leadingVersion(s string) string {
	i := 0
	for i < min(len(s), maxVersionBytes) && isVersionByte(s[i]) {
		i++
	}
	return strings.Trim(s[:i], ".")
}

func majorVersion(s string) string {
	major, _, _ := strings.Cut(leadingVersion(s), ".")
	return major
}

// shortVersion keeps major and minor and drops a minor of 0, so that a release
// has one spelling whether an agent or a hint reports it.
func shortVersion(s string) string {
	s = leadingVersion(s)
	if major, rest, ok := strings.Cut(s, "."); ok {
		s = s[:len(major)+1+len(majorVersion(rest))]
	}
	return strings.TrimSuffix(leadingVersion(s), ".0")
}
