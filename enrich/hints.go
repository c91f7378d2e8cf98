package enrich

import (
	"cmp"
	"strconv"
	"strings"
	"unsafe"

	"github.com/go-faster/jx"
)

// Hints holds what a browser's user agent hides: Client Hints and touch points.
type Hints struct {
	Mobile                           bool
	Platform, PlatformVersion, Model string
	// Brand is the browser that the list of brands names beside Chromium, if
	// we know it and it is not Chrome.
	Brand, BrandVersion string
	TouchPoints         int
}

// ParseHints reads an event's hints object. Hints are advisory, so a field of
// the wrong type is skipped, and broken JSON yields the fields before the
// break. The result shares memory with rawJSON.
func ParseHints(rawJSON string) (h Hints) {
	if rawJSON == "" {
		return h
	}
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(unsafe.Slice(unsafe.StringData(rawJSON), len(rawJSON))) //nolint:gosec // the decoder only reads
	_ = d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch kind := d.Next(); {
		case string(key) == "mobile" && kind == jx.Bool:
			h.Mobile, err = d.Bool()
		case string(key) == "platform":
			h.Platform, err = hintText(d)
		case string(key) == "platform_version":
			h.PlatformVersion, err = hintText(d)
		case string(key) == "model":
			h.Model, err = hintText(d)
		case string(key) == "touch_points" && kind == jx.Number:
			h.TouchPoints, err = d.Int()
		case string(key) == "brands" && kind == jx.Array:
			err = d.Arr(h.readBrand)
		default:
			err = d.Skip()
		}
		return err
	})
	return h
}

func (h *Hints) readBrand(d *jx.Decoder) error {
	if d.Next() != jx.Object {
		return d.Skip()
	}
	var brand, version string
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "brand":
			brand, err = hintText(d)
		case "version":
			version, err = hintText(d)
		default:
			err = d.Skip()
		}
		return err
	})
	h.addBrand(brand, version)
	return err
}

func hintText(d *jx.Decoder) (string, error) {
	if d.Next() != jx.String {
		return "", d.Skip()
	}
	b, err := d.StrBytes()
	return unsafe.String(unsafe.SliceData(b), len(b)), err //nolint:gosec // nothing writes to b
}

// addBrand keeps only names that we know: browsers pad the list with made-up
// brands, and a sender must not be able to invent browsers.
func (h *Hints) addBrand(brand, version string) {
	switch brand {
	case "Brave", "DuckDuckGo", "Ecosia", "Opera", "Vivaldi", "Whale":
	case "Opera GX", "OperaMobile":
		brand = "Opera"
	case "Microsoft Edge":
		brand = "Edge"
	case "Samsung Internet":
		brand = "Samsung"
	case "YaBrowser", "Yandex":
		brand = "Yandex"
	case "Android WebView":
		brand = webView
	default:
		return
	}
	if h.Brand == "" || h.Brand == webView {
		h.Brand, h.BrandVersion = brand, version
	}
}

func headerHints(header map[string][]string) (h Hints) {
	brands := header["Sec-Ch-Ua"]
	if len(brands) == 0 {
		return h
	}
	for item := range strings.SplitSeq(brands[0], ",") {
		brand, version, _ := strings.Cut(item, ";v=")
		h.addBrand(unquote(brand), unquote(version))
	}
	get := func(name string) string {
		if lines := header[name]; len(lines) > 0 {
			return unquote(lines[0])
		}
		return ""
	}
	h.Mobile = get("Sec-Ch-Ua-Mobile") == "?1"
	h.Platform, h.PlatformVersion = get("Sec-Ch-Ua-Platform"), get("Sec-Ch-Ua-Platform-Version")
	h.Model = get("Sec-Ch-Ua-Model")
	return h
}

func unquote(s string) string { return strings.Trim(s, `" `) }

// withHints refines what the user agent says. A hint counts only where it fits
// that agent, since an event can carry another agent than its request.
func (n *Enricher) withHints(a agent, h Hints) agent {
	if a.device == bot {
		return a
	}
	if a.browser == chrome && h.Brand != "" {
		a.browser, a.browserVersion = h.Brand, majorVersion(h.BrandVersion)
	}
	switch {
	case a.os == macOS && h.TouchPoints > 1:
		// An iPad claims to be a Mac, but no Mac has a touch screen.
		a.device, a.os, a.osVersion = tablet, iOS, ""
	case a.os == linux && a.device == desktop && h.Platform == android:
		// Large Android tablets ask for desktop sites by default.
		if a.device, a.os = tablet, android; h.Mobile {
			a.device = mobile
		}
	}
	if a.os == android && h.Model != "" && (a.device == mobile || a.device == tablet) {
		a.device = cmp.Or(n.models.get(h.Model), a.device)
	}
	if version := leadingVersion(h.PlatformVersion); version != "" && osName(h.Platform) == a.os {
		a.osVersion = platformVersion(a, version)
	}
	return a
}

func platformVersion(a agent, version string) string {
	switch a.os {
	case linux, chromeOS:
		return "" // a kernel or build number
	case windows:
		// The hint is the version of an API contract, which is 0 before Windows 10.
		switch contract, _ := strconv.Atoi(majorVersion(version)); {
		case contract >= 13:
			return "11"
		case contract > 0:
			return "10"
		}
		return a.osVersion
	}
	return shortVersion(version)
}
