package enrich

import (
	"cmp"
	"regexp"
	"strings"
)

// These rules describe how makers name a class of product. None lists models,
// which change by the week.
var (
	// tvModel matches a panel's size in inches inside a part number (43LU8010),
	// a panel's type, and the words of set-top boxes.
	tvModel = regexp.MustCompile(`(^|[^0-9])(24|28|32|39|40|42|43|49|50|55|58|65|70|75|85)[a-z]{1,5}(\d| \d{3})` +
		`|(led|lcd) ?\d\d|\bls?c[3-6]\d0[a-z]{2}|tv\b|\btv|tv\d\d[a-z]|box|uhd|\b4k|stick|dongle|projector|\bstb|\bott\b|\bdvb|\baft[a-z]`)
	// tvBuild matches the build ids of Android TV, whose second letter is T.
	tvBuild = regexp.MustCompile(`build/[p-w]t[a-z]\d\.\d{6}`)
	// tabletModel matches the words for a tablet, and the large makers' prefixes
	// for their tablet lines.
	tabletModel = regexp.MustCompile(`tab|pad|\b(sm [txp]|gt p|tb ?[a-z]?|yt ?[a-z]?)\d{3}|\bkf[a-z]{2,5}\b| w[0-3]9\b|\bnexus (7|9|10)\b`)
	// computerModel matches laptop lines, and the build ids of Android on ChromeOS.
	computerModel = regexp.MustCompile(`chromebo|thinkpad|inspiron|latitude|aspire|pavilion|elitebook|probook|vivobook|zenbook|satellite|notebook|laptop|\br\d{2,3} \d{4,5}\b`)
)

func (t agentText) device(os string) string {
	named := ""
	if os == android {
		named = modelClass(t.androidModel())
	}
	switch {
	case t.has(" playstation", " xbox", " nintendo", " ouya", " steam deck", " steam gamepad", " dreamcast", " sega", " retroid", " anbernic"):
		return console
	case t.has(" tv ", "smarttv", "hbbtv", "nettv", "iptv", "googletv", "androidtv", "firetv", " inettv", " dtv ", " stb ", " ce html ",
		" netcast", " web0s ", " crkey ", " chromecast", " bravia", " viera", " vidaa", " vizio smartcast", " omi ", " kodi ", " dlna"),
		os == linux && t.has(" wired ", " wireless ", " mips ", " sh4 ", " directfb "),
		usualClass(os) == tv, tvBuild.MatchString(t.lower):
		return tv
	case named != "":
		return named
	case os == iOS && t.has(" macintosh "), t.has(" ipad", " kindle", " playbook ", " touchpad ", " apad "), t.has(" tablet ") && !t.has(" tablet pc "),
		os == windows && t.has(" arm trident "):
		return tablet
	case os == android:
		return t.androidClass()
	case t.has(" mobile ", " mobi ", " iemobile", " midp", " j2me ", " opera mini ", " windows ce ", " phone ", " wap", " nokia", " docomo ",
		" maui ", " cldc ", " up browser ", " obigo", " netfront", " ucweb ", " brew ", " palm"):
		return mobile
	case t.has(" pc openharmony "):
		return desktop
	case os != "":
		return cmp.Or(usualClass(os), desktop)
	case t.has(" x11 ", " sunos ", " haiku ", " beos ", " os 2 ", " amigaos ", " ms office ", " desktop ", " darwin ", " mac ", " win ", " textmode "):
		return desktop
	}
	return ""
}

// androidClass follows the convention that browsers say "Mobile" on phones
// only. Apps that are not browsers say nothing, and most run on phones.
func (t agentText) androidClass() string {
	if t.has(" safari ") && !t.has(" mobile ", " mobi ") {
		return tablet
	}
	return mobile
}

// androidModel returns the rest of the comment that names Android.
func (t agentText) androidModel() string {
	_, model, _ := strings.Cut(t.lower, "android")
	model, _, _ = strings.Cut(model, ")")
	model, _, _ = strings.Cut(model, "applewebkit")
	model, build, _ := strings.Cut(model, "build/")
	if computerModel.MatchString(newAgentText(build).words) {
		return build
	}
	return model
}

// modelClass returns the class that a model's name gives away, or "".
func modelClass(model string) string {
	t := newAgentText(model)
	switch {
	case computerModel.MatchString(t.words):
		return desktop
	case t.has(" gamepad"):
		return console
	case t.has(" iphone", " ipod", " coolpad", " padfone"):
		return mobile
	case tabletModel.MatchString(t.words):
		return tablet
	case tvModel.MatchString(t.words):
		return tv
	}
	return ""
}
