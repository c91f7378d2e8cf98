package enrich

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/mssola/useragent"
)

// agentText is a user agent in the forms that rules match against.
type agentText struct {
	lower string
	// words has each run of letters and digits between single spaces, so that
	// the rule " tv " matches a word, " tv" a word's start and "tv " its end.
	words string
}

func newAgentText(ua string) agentText {
	lower := strings.ToLower(ua)
	words := strings.FieldsFunc(lower, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return agentText{lower, " " + strings.Join(words, " ") + " "}
}

func (t agentText) has(parts ...string) bool { return containsAny(t.words, parts...) }

// versionAfter returns the version that follows the first token.
func (t agentText) versionAfter(token string) string {
	_, rest, _ := strings.Cut(t.lower, token)
	rest = strings.TrimLeft(rest, "/ _")
	return strings.Clone(leadingVersion(strings.ReplaceAll(rest[:min(len(rest), maxVersionBytes)], "_", ".")))
}

// detect reads a user agent. Our tables go first; mssola/useragent, which knows
// the older browsers but few of today's, names what they leave.
func detect(ua string) agent {
	t, parsed := newAgentText(ua), useragent.New(ua)
	var a agent
	a.os, a.osVersion = t.os()
	a.browser, a.browserVersion = t.browser(a.os)
	a.device = t.device(a.os)
	if a.device == "" && parsed.Mobile() && !t.isLibrary() {
		a.device = mobile
	}
	switch {
	case t.isBot(a.device):
		a.device = bot
	case a.device == "" && a.os == "" && !t.isLibrary() && !bareProduct.MatchString(t.lower):
		a.device, a.guessed = bot, true
	case a.browser == "":
		if name, version := parsed.Browser(); name != "Mozilla" && name != "" && isLetter(name[0]) && len(name) <= maxNameBytes {
			a.browser, a.browserVersion = validUTF8(name), majorVersion(version)
		}
	}
	return a
}

// browser goes by the first token that matches. Nearly every browser also
// claims to be Chrome or Safari, so those come last.
func (t agentText) browser(os string) (name, version string) {
	for _, rule := range [...][2]string{
		{"instagram", "Instagram"}, {"barcelona ", "Threads"},
		{"fbav/", "Facebook"}, {"fban/", "Facebook"}, {"fb_iab", "Facebook"}, {"metaiab", "Facebook"},
		{"musical_ly", "TikTok"}, {"trill_", "TikTok"}, {"tiktok", "TikTok"}, {"bytedancewebview", "TikTok"},
		{"snapchat", "Snapchat"}, {"pinterest", "Pinterest"}, {"linkedinapp", "LinkedIn"}, {"twitter", "X"},
		{"micromessenger/", "WeChat"}, {" line/", "LINE"}, {"kakaotalk", "KakaoTalk"}, {"telegram-android/", "Telegram"},
		{"naver(", "Naver"}, {" gsa/", "Google App"}, {"baiduboxapp/", "Baidu"},
		{"edg/", "Edge"}, {"edga/", "Edge"}, {"edgios/", "Edge"}, {"edge/", "Edge"}, {"edgw/", "Edge"},
		{" opr/", "Opera"}, {" opx/", "Opera"}, {" opt/", "Opera"}, {"opios/", "Opera"}, {"opera mini/", "Opera"},
		{"yabrowser/", "Yandex"}, {"yasearchbrowser/", "Yandex"}, {"yaapp_", "Yandex"},
		{"samsungbrowser/", "Samsung"}, {"duckduckgo/", "DuckDuckGo"}, {" ddg/", "DuckDuckGo"},
		{" brave", "Brave"}, {"vivaldi/", "Vivaldi"}, {"ecosia", "Ecosia"}, {" whale/", "Whale"},
		{"ucbrowser/", "UC Browser"}, {"miuibrowser/", "Xiaomi"}, {"huaweibrowser/", "Huawei"},
		{"heytapbrowser/", "Oppo"}, {"vivobrowser/", "Vivo"}, {"qqbrowser/", "QQ Browser"},
		{"coc_coc_browser/", "Coc Coc"}, {" silk/", "Silk"}, {"electron/", "Electron"},
		{"seamonkey/", "SeaMonkey"}, {"fxios/", "Firefox"}, {"firefox/", "Firefox"}, {"crios/", chrome},
	} {
		if strings.Contains(t.lower, rule[0]) {
			return rule[1], majorVersion(t.versionAfter(rule[0]))
		}
	}
	chromeVersion, version := majorVersion(t.versionAfter("chrome/")), majorVersion(t.versionAfter("version/"))
	switch apple := os == iOS || os == macOS; {
	case os == android && chromeVersion != "" && (version == "4" || t.has(" wv ")):
		return webView, chromeVersion
	case chromeVersion != "":
		return chrome, chromeVersion
	case !t.has(" applewebkit "):
		return "", ""
	case apple && t.has(" safari "):
		return safari, version
	case apple:
		return webView, ""
	case os == android:
		return "Android Browser", version
	}
	return "", ""
}

// os leaves out the versions that browsers have frozen: they say nothing about
// the device, and Client Hints supply the true ones.
func (t agentText) os() (name, version string) {
	switch {
	case t.has(" windows phone "):
		return "Windows Phone", shortVersion(t.versionAfter("windows phone"))
	case t.has(" kaios"):
		return "KaiOS", shortVersion(t.versionAfter("kaios"))
	case t.has(" openharmony "):
		return "HarmonyOS", shortVersion(t.versionAfter("openharmony"))
	case t.has(" tizen "):
		return "Tizen", shortVersion(t.versionAfter("tizen"))
	case t.has(" web0s ", " webos"):
		return "webOS", ""
	case t.has(" roku"):
		return "Roku", ""
	case t.has(" tvos ", " appletv", " apple tv "):
		return "tvOS", shortVersion(t.versionAfter("tvos"))
	case t.has(" android 10 k "):
		return android, ""
	case t.has("android", " adr "):
		return android, shortVersion(t.versionAfter("android"))
	case t.has(" iphone", " ipad", " ipod", " ios ", " crios ", " fxios ", " edgios "):
		return iOS, t.iOSVersion()
	case t.has(" cros "):
		return chromeOS, ""
	case t.has(" windows", " win32 ", " win64 ", " win95 ", " win98 ", " winnt"):
		return windows, windowsVersion(t.versionAfter("windows nt"))
	case t.has("macintosh ", " mac os", " macos", " osx ", " os x ", " mac powerpc ", " macbook", " imac", " macmini", " macpro"),
		t.has(" darwin ") && t.has(" x86 64 ", " i386 "):
		if version = shortVersion(t.versionAfter("mac os x")); version == "10.15" {
			version = ""
		}
		return macOS, version
	case t.has(" cfnetwork "): // Apple's HTTP stack names the processor only on a Mac
		return iOS, ""
	case t.has(" blackberry", " bb10 "):
		return "BlackBerry", ""
	case t.has(" symbian", " symbos "):
		return "Symbian", ""
	case t.has(" freebsd ", " openbsd ", " netbsd "):
		return "BSD", ""
	case t.has(" linux ", " ubuntu "):
		return linux, ""
	}
	return "", ""
}

func (t agentText) iOSVersion() string {
	stated := cmp.Or(t.versionAfter("fbsv/"), t.versionAfter("; ios "))
	version := shortVersion(cmp.Or(stated, t.versionAfter("iphone os"), t.versionAfter("cpu os"), t.versionAfter(" ios")))
	// From iOS 26 on, WebKit reports 18.6 or 18.7. Safari's own version follows
	// the system's, and Google's apps write the true one.
	if stated != "" || version != "18.6" && version != "18.7" || t.has(" crios ", " gsa ") {
		return version
	}
	safariVersion := shortVersion(t.versionAfter("version/"))
	if major, _ := strconv.Atoi(majorVersion(safariVersion)); major >= 26 {
		return safariVersion
	} else if major == 18 {
		return version
	}
	return ""
}

// windowsVersion has no name for NT 10.0, which Windows 10 and 11 both report.
func windowsVersion(nt string) string {
	switch nt {
	case "6.3":
		return "8.1"
	case "6.2":
		return "8"
	case "6.1":
		return "7"
	case "6.0":
		return "Vista"
	case "5.1", "5.2":
		return "XP"
	}
	return ""
}
