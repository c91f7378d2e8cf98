package event

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// A Unix time below minUnixMs is in seconds: it is 1973 in milliseconds and
	// the year 5138 in seconds.
	minUnixMs = 1e11
	// FirstMs and lastMs bound the stored form, which has four digits for the year.
	FirstMs, lastMs = -62135596800000, 253402300799999
)

// looseTime matches, in upper case, the spellings that databases, spreadsheets
// and query strings (where + turns into a space) make of RFC 3339.
var looseTime = regexp.MustCompile(`^(\d{4})[-/](\d\d)[-/](\d\d)` +
	`(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)?(?: ?(?:Z|UTC|GMT)| ?([-+ ]\d\d)(?::?(\d\d))?(?: [A-Z]{3,5})?)?)?$`)

// ParseTime reads a time as Unix milliseconds. One with no zone is in UTC.
func ParseTime(text string) (ms int64, ok bool) {
	const maxBytes = 64
	if text = strings.TrimSpace(text); len(text) > maxBytes {
		return 0, false
	}
	if len(text) == len("20060102") && strings.Trim(text, "0123456789") == "" {
		return 0, false // More likely a date than a second of the early 1970s.
	}
	if len(text) < len(time.DateOnly) || text[4] != '-' && text[4] != '/' {
		return parseUnix(text)
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, err = time.Parse(time.RFC3339, strictTime(text))
	}
	ms = t.UnixMilli()
	return ms, err == nil && ms >= FirstMs && ms <= lastMs
}

func parseUnix(text string) (ms int64, ok bool) {
	number, err := strconv.ParseFloat(text, 64)
	if number < minUnixMs {
		number = math.Round(number*1e6) / 1e3 // 0.001 may be a hair less in binary.
	}
	return int64(number), err == nil && number >= 0 && number <= lastMs
}

// strictTime respells a looseTime as RFC 3339.
func strictTime(text string) string {
	part := looseTime.FindStringSubmatch(strings.ToUpper(text))
	if part == nil {
		return ""
	}
	clock, seconds, zone := cmp.Or(part[4], "00:00"), cmp.Or(part[5], ":00"), "Z"
	if part[6] != "" {
		zone = strings.Replace(part[6], " ", "+", 1) + ":" + cmp.Or(part[7], "00")
	}
	return part[1] + "-" + part[2] + "-" + part[3] + "T" + clock + seconds + zone
}
